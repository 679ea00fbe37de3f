//! `--context`: turns a decoder's cache into state, and makes its mask and its positions from the
//! number of tokens that the state holds.

use std::collections::HashMap;

use qmote_format::DType::I64;

use super::declared::Imported;
use super::interface::{Declared, DeclaredDim};
use crate::error::{ErrorKind, Result, Within, ensure, error};
use crate::graph::{Binary, Context, Dim, Graph, Id, Op, State};
use crate::{Extent, Options};

/// No head is taken to be longer than this, while its length is not known.
const LONGEST_HEAD: usize = 1024;

/// What an input of a decoder is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role<'a> {
    Tokens,
    Positions,
    /// 1 for each token that counts; or with four axes, what is added to the scores.
    Mask,
    /// With the output that feeds it.
    Past(&'a str),
    /// Chooses the branch that uses the cache.
    Switch,
}

/// A decoder, with the sizes that one import gives it.
#[derive(Clone)]
pub struct Decoder<'a> {
    /// One of them is for the tokens.
    roles: Vec<(Declared<'a>, Role<'a>)>,
    capacity: usize,
    /// In one run, unless the options say.
    most_tokens: usize,
    /// By a past and its axis, a size that the model leaves open and that its present has.
    learned: HashMap<(&'a str, usize), usize>,
}

impl<'a> Decoder<'a> {
    pub fn new(roles: Vec<(Declared<'a>, Role<'a>)>, capacity: usize) -> Result<Self> {
        ensure!(capacity > 0, InvalidOptions, "--context needs room for one token at least");
        ensure!(
            roles.iter().any(|(_, role)| matches!(role, Role::Past(_))),
            InvalidOptions,
            "--context needs a decoder with a cache, and no input of varying size is extended to make \
             an output; export it with its past keys and values"
        );
        ensure!(
            roles.iter().any(|(_, role)| *role == Role::Tokens),
            InvalidOptions,
            "--context needs token ids, and no input of [batch, tokens] is looked up in a table"
        );
        Ok(Self { roles, capacity, most_tokens: capacity, learned: HashMap::new() })
    }

    /// Whether the packed model makes this input itself.
    pub fn makes(&self, name: &str) -> bool {
        self.roles.iter().any(|(input, role)| input.name == name && *role != Role::Tokens)
    }

    fn pasts(&self) -> impl Iterator<Item = (&Declared<'a>, &'a str)> {
        self.roles.iter().filter_map(|(input, role)| match *role {
            Role::Past(present) => Some((input, present)),
            _ => None,
        })
    }

    pub fn presents(&self) -> impl Iterator<Item = &'a str> {
        self.pasts().map(|(_, present)| present)
    }

    fn tokens(&self) -> &Declared<'a> {
        let found = self.roles.iter().find(|(_, role)| *role == Role::Tokens);
        &found.expect("a decoder has tokens").0
    }

    /// The axes of the tokens: the batch, and their number.
    fn token_dims(&self) -> [DeclaredDim<'a>; 2] {
        [0, 1].map(|axis| self.tokens().dims().get(axis).copied().unwrap_or(DeclaredDim::Unnamed))
    }

    fn is_batch(&self, axis: usize, dim: DeclaredDim) -> bool {
        match (dim, self.token_dims()[0]) {
            (DeclaredDim::Named(own), DeclaredDim::Named(batch)) if own == batch => true,
            (dim, _) => axis == 0 && !matches!(dim, DeclaredDim::Fixed(_)),
        }
    }

    /// The axes of a past that vary, other than the batch. The first is that of the tokens.
    fn open_axes(&self, past: &Declared) -> Vec<usize> {
        let dims = past.dims().iter().enumerate();
        let open = dims.filter(|&(axis, &dim)| {
            !self.is_batch(axis, dim) && !matches!(dim, DeclaredDim::Fixed(_))
        });
        let mut axes = Vec::from_iter(open.map(|(axis, _)| axis));
        axes.sort_by_key(|&axis| axis + 2 != past.dims().len());
        axes
    }

    /// Imports as often as it takes to learn the sizes of the heads, and how many tokens a run can
    /// take before a tensor is too large.
    pub fn fit(mut self, import: impl Fn(&Self) -> Result<Imported>) -> Result<Imported> {
        if self.pasts().any(|(past, _)| self.open_axes(past).len() > 1) {
            let graph = import(&Self { capacity: 4, most_tokens: 2, ..self.clone() })?.graph;
            let (mut learned, states) =
                (HashMap::new(), &graph.states[graph.states.len() - self.pasts().count()..]);
            for ((past, _), state) in self.pasts().zip(states) {
                for axis in self.open_axes(past).into_iter().skip(1) {
                    let size = graph[state.next].shape[axis].fixed();
                    let size = size.ok_or_else(|| {
                        error!("axis {axis} of '{}' has no fixed size", past.name)
                    })?;
                    learned.insert((past.name, axis), size);
                }
            }
            self.learned = learned;
        }
        loop {
            match import(&self) {
                Err(error) if *error.kind() == ErrorKind::TooLarge && self.most_tokens > 1 => {
                    self.most_tokens = (self.most_tokens / 4).max(1);
                }
                other => return other,
            }
        }
    }

    /// Leaves the inputs that a caller supplies, with a batch of 1, and gives the options for them.
    pub fn narrow(&self, inputs: &mut Vec<Declared<'a>>, options: &Options) -> Result<Options> {
        let (mut options, tokens) = (options.clone(), self.tokens().name);
        let [batch, count] = self.token_dims();
        let is_batch = |name: &str| matches!(batch, DeclaredDim::Named(own) if own == name);
        let is_other =
            options.dims.iter().any(|(name, it)| is_batch(name) && *it != Extent::Fixed(1));
        ensure!(
            !is_other && !matches!(batch, DeclaredDim::Fixed(size) if size != 1),
            InvalidOptions,
            "--context needs a batch of 1"
        );
        let count =
            if let DeclaredDim::Unnamed = count { DeclaredDim::Named("tokens") } else { count };
        options.sample_shapes.retain(|(name, _)| name != tokens);
        if let (DeclaredDim::Named(name), false) = (count, options.shapes_input(tokens)) {
            options.dims.insert(0, (name.into(), Extent::UpTo(self.most_tokens)));
        }
        inputs.retain(|input| !self.makes(input.name));
        for input in inputs {
            if input.name == tokens {
                input.shape = Some(vec![DeclaredDim::Fixed(1), count]);
            }
            let dims = input.shape.iter_mut().flatten();
            dims.filter(|dim| matches!(dim, DeclaredDim::Named(name) if is_batch(name)))
                .for_each(|dim| *dim = DeclaredDim::Fixed(1));
        }
        Ok(options)
    }

    /// Adds the state, and a value for each input that the model makes itself.
    pub fn begin(&self, graph: &mut Graph, values: &mut HashMap<&'a str, Id>) -> Result<()> {
        let tokens = values.get(self.tokens().name).map(|&id| graph[id].shape[1].clone());
        let tokens = tokens.ok_or_else(|| error!(InvalidOptions, "no output needs the tokens"))?;
        let context = Context { past: Dim::variable("context", self.capacity), tokens };
        graph.label = "context".into();
        let current = graph.add(Op::Input, &[], I64, Vec::new())?;
        let measure = graph.add(Op::Measure(context.past.clone()), &[current], I64, Vec::new())?;
        let next = graph.sizes(vec![context.total()], Vec::new())?;
        graph.measures.push(measure);
        graph.states.push(State { current, next, initial: Default::default() });
        graph.require_at_most(&1.into(), &context.tokens, || "one token at least".into())?;
        graph.require_at_most(&context.total(), &self.capacity.into(), || {
            format!("room for {} tokens in its context of {}", context.tokens, self.capacity)
        })?;

        for (input, role) in self.roles.iter().filter(|(_, role)| *role != Role::Tokens) {
            graph.label = input.name.into();
            let value = self.make(graph, input, *role, &context);
            values.insert(input.name, value.within(format_args!("input '{}'", input.name))?);
        }
        graph.context = Some(context);
        Ok(())
    }

    fn make(
        &self,
        graph: &mut Graph,
        input: &Declared,
        role: Role,
        context: &Context,
    ) -> Result<Id> {
        let mut shape = Vec::from_iter(input.dims().iter().map(|dim| match *dim {
            DeclaredDim::Fixed(size) => size.into(),
            _ => Dim::from(1),
        }));
        let (last, total) = (shape.len().saturating_sub(1), context.total());
        let value = match role {
            Role::Past(_) => {
                for (order, axis) in self.open_axes(input).into_iter().enumerate() {
                    let open = || Dim::variable(&format!("axis {axis}"), LONGEST_HEAD);
                    let learned =
                        self.learned.get(&(input.name, axis)).map_or_else(open, |&it| it.into());
                    shape[axis] = if order == 0 { context.past.clone() } else { learned };
                }
                ensure!(
                    shape.contains(&context.past),
                    InvalidOptions,
                    "a cache needs an axis that varies"
                );
                return graph.add(Op::Input, &[], input.element, shape);
            }
            Role::Positions => {
                shape[last] = context.tokens.clone();
                let positions = graph.count_from(&context.past, &context.tokens)?;
                graph.squeeze(positions, &[0])?
            }
            Role::Mask if shape.len() == 4 => {
                shape.splice(2.., [context.tokens.clone(), total.clone()]);
                let own = graph
                    .count_from(&context.past, &context.tokens)
                    .and_then(|it| graph.swap_axes(it, 0, 1))?;
                let is_seen = graph
                    .count_up(total, I64)
                    .and_then(|it| graph.binary(Binary::LessOrEqual, it, own))?;
                let (seen, hidden) = (graph.scalar(0_f32)?, graph.scalar(f32::NEG_INFINITY)?);
                if input.element == qmote_format::DType::Bool {
                    is_seen
                } else {
                    graph.select(is_seen, seen, hidden)?
                }
            }
            Role::Mask => {
                shape[last] = total;
                graph.scalar(true)?
            }
            Role::Switch | Role::Tokens => graph.scalar(true)?,
        };
        graph.cast(value, input.element).and_then(|it| graph.expand(it, &shape))
    }

    /// Feeds each present back, and keeps only the last token of the other outputs. One that only
    /// repeats an input or a constant, as the keys of cross-attention do, is dropped.
    pub fn finish(&self, graph: &mut Graph, values: &HashMap<&str, Id>) -> Result<()> {
        let context = graph.context.clone().expect("it has begun");
        for (past, present) in self.pasts() {
            let (current, next) = (values[past.name], values[present]);
            let (own, grown) = (&graph[current], &graph[next]);
            let fits = |(own, grown): (&Dim, &Dim)| match own.fixed() {
                Some(_) => own == grown,
                None => *own != context.past || *grown == context.total(),
            };
            ensure!(
                own.element == grown.element
                    && own.shape.len() == grown.shape.len()
                    && own.shape.iter().zip(&grown.shape).all(fits),
                Unsupported,
                "output '{present}' is {}{:?}, which is not input '{}', {}{:?}, with the new tokens",
                grown.element,
                grown.shape,
                past.name,
                own.element,
                own.shape
            );
            graph.states.push(State { current, next, initial: Default::default() });
        }
        for (name, mut id) in std::mem::take(&mut graph.outputs) {
            let is_repeated = graph[id].is_constant || graph[graph.unshaped(id)].op == Op::Input;
            if is_repeated || self.presents().any(|present| present == &*name) {
                continue;
            }
            graph.label = name.clone();
            if let Some(axis) = graph[id].shape.iter().position(|dim| *dim == context.tokens) {
                id = graph.pick(id, axis, -1)?;
            }
            graph.outputs.push((name, id));
        }
        ensure!(
            !graph.outputs.is_empty(),
            InvalidOptions,
            "--context keeps the cache inside, and no other output is left"
        );
        Ok(())
    }
}
