//! What qmote reads of a `.tflite` file. The numbers are those of the fields in `schema.fbs`.

use std::collections::HashSet;
use std::rc::Rc;

use bytes::Bytes;
use qmote::MAX_RANK;
use qmote_format::DType;

use super::int4::Blockwise;
use super::sparse::Sparsity;
use super::table::{Reader, Table, damaged};
use super::{carried, names};
use crate::error::{Result, bail, ensure, error, list};
use crate::graph::BlockWeights;

pub struct File<'a> {
    pub subgraphs: Vec<Subgraph<'a>>,
    /// The index of the subgraph that is the model: the first, unless a signature is chosen.
    pub main: usize,
    signatures: Vec<Signature<'a>>,
}

/// A named way into a file.
struct Signature<'a> {
    name: &'a str,
    /// It exists.
    subgraph: usize,
    aliases: [Vec<(&'a str, usize)>; 2],
}

/// All its indices of tensors exist.
pub struct Subgraph<'a> {
    pub tensors: Vec<Tensor>,
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
    pub operators: Vec<Operator<'a>>,
    /// For each tensor, the operator that makes it.
    pub makers: Vec<Option<usize>>,
    /// The names that the chosen signature gives to inputs, and to outputs, with their tensors.
    pub aliases: [Vec<(&'a str, usize)>; 2],
}

#[derive(Clone, Default)]
pub struct Tensor {
    /// Not empty, and no other tensor of its subgraph has it.
    pub name: String,
    pub kind: i8,
    pub shape: Vec<usize>,
    /// As the shape, with -1 for a size that may change; or empty.
    pub signature: Vec<i32>,
    /// Empty unless it is a constant.
    pub data: Bytes,
    /// How `data` leaves out zeros.
    pub sparsity: Option<Rc<Sparsity>>,
    pub scales: Vec<f32>,
    pub zero_points: Vec<i64>,
    /// The axis that several scales run along.
    pub quantized_axis: i32,
    pub blockwise: Option<Blockwise>,
    /// Its value, for a tensor of floats that stands for weights in blocks.
    pub blocks: Option<Rc<BlockWeights>>,
    /// Whether it keeps its value from run to run.
    pub is_variable: bool,
    /// What it uses that qmote lacks, other than its type.
    pub oddity: Option<&'static str>,
}

pub struct Operator<'a> {
    /// As the schema spells it, or a custom operator's own.
    pub name: String,
    pub is_custom: bool,
    pub inputs: Vec<Option<usize>>,
    pub outputs: Vec<usize>,
    /// The number of its kind of options, and those.
    pub options: Option<(u8, Table<'a>)>,
    pub custom_options: &'a [u8],
}

impl Tensor {
    pub const INT8: i8 = 9;
    /// The type of a handle to a variable.
    pub const RESOURCE: i8 = 13;

    pub fn element(&self) -> Option<DType> {
        use DType::*;
        let known = [(0, F32), (1, F16), (2, I32), (3, U8), (4, I64), (6, Bool), (7, I16), (9, I8)];
        let own = known.into_iter().find(|&(kind, _)| kind == self.kind);
        own.map(|(_, element)| element).or(carried::carrier(self.kind))
    }

    /// What keeps qmote from holding it.
    pub fn refusal(&self) -> Option<String> {
        match self.element().is_some() || self.kind == Self::RESOURCE {
            true => self.oddity.map(String::from),
            false => Some(names::element(self.kind)),
        }
    }
}

impl<'a> File<'a> {
    pub fn read(bytes: &'a Bytes) -> Result<Self> {
        let (root, reader) = (Table::root(bytes)?, &Reader::new(bytes.len()));
        let buffers = reader.each(root, 4, |buffer| data(bytes, buffer))?;
        let codes = reader.each(root, 1, |code| {
            // Codes outgrew their first field, and writers fill in either or both.
            let builtin = code.get::<i32>(3)?.max(code.get::<i8>(0)?.into());
            let name = names::operator(builtin);
            Ok(if name == "CUSTOM" { (reader.text(code, 1)?.into(), true) } else { (name, false) })
        })?;
        let subgraphs = reader.each(root, 2, |table| subgraph(reader, table, &buffers, &codes))?;
        if subgraphs.is_empty() {
            return Err(damaged("it has no subgraph"));
        }
        let signatures = reader.each(root, 7, |signature| {
            let subgraph = signature.get::<u32>(4)? as usize;
            if subgraph >= subgraphs.len() {
                return Err(damaged("a signature has no subgraph"));
            }
            let alias =
                |entry: Table<'a>| Ok((reader.text(entry, 0)?, entry.get::<u32>(1)? as usize));
            let aliases = [reader.each(signature, 0, alias)?, reader.each(signature, 1, alias)?];
            Ok(Signature { name: reader.text(signature, 2)?, subgraph, aliases })
        })?;
        Ok(Self { subgraphs, main: 0, signatures })
    }

    /// Makes the signature of this name the model; without a name, the only one, if there is any.
    pub fn with_signature(mut self, name: Option<&str>) -> Result<Self> {
        let all = &self.signatures;
        let names = || list(all.iter().map(|signature| format!("'{}'", signature.name)));
        let fitting = all.iter().filter(|it| name.is_none_or(|name| it.name == name));
        let chosen = match (&Vec::from_iter(fitting)[..], name) {
            ([], None) => return Ok(self),
            (&[only], _) => only,
            (_, None) => {
                bail!("it has several signatures: {}; choose one with --signature NAME", names())
            }
            (_, Some(_)) if all.is_empty() => bail!("it has no signatures; leave out --signature"),
            ([], Some(name)) => bail!("it has no signature '{name}', only {}", names()),
            (_, Some(name)) => bail!("several signatures are named '{name}'; export it again"),
        };
        self.main = chosen.subgraph;
        self.subgraphs[self.main].aliases = chosen.aliases.clone();
        Ok(self)
    }
}

/// A buffer holds its bytes, or says where they lie behind the flatbuffer.
fn data(file: &Bytes, buffer: Table) -> Result<Bytes> {
    let (offset, size) = (buffer.get::<u64>(1)?, buffer.get::<u64>(2)?);
    if offset <= 1 {
        return Ok(file.slice_ref(buffer.get(0)?));
    }
    let end = offset.checked_add(size).filter(|&end| end <= file.len() as u64);
    let end = end.ok_or_else(|| damaged("a buffer lies past its end"))?;
    Ok(file.slice(offset as usize..end as usize))
}

fn subgraph<'a>(
    reader: &Reader,
    table: Table<'a>,
    buffers: &[Bytes],
    codes: &[(String, bool)],
) -> Result<Subgraph<'a>> {
    let mut tensors = reader.each(table, 0, |table| tensor(reader, table, buffers))?;
    let mut taken = HashSet::new();
    for (index, tensor) in tensors.iter_mut().enumerate() {
        while tensor.name.is_empty() || !taken.insert(tensor.name.clone()) {
            let stem = if tensor.name.is_empty() { "tensor" } else { &tensor.name };
            tensor.name = format!("{stem}_{index}");
        }
    }
    let index = |index: i32| {
        let exists = usize::try_from(index).ok().filter(|&index| index < tensors.len());
        exists.ok_or_else(|| damaged(format_args!("it has no tensor {index}")))
    };
    let indices = |table: Table, field| -> Result<Vec<usize>> {
        // Each of these stands for a copy of its tensor's name.
        let named = |number| {
            let at = index(number)?;
            reader.count(tensors[at].name.len()).map(|()| at)
        };
        reader.numbers(table, field)?.into_iter().map(named).collect()
    };
    let operators = reader.each(table, 3, |operator| {
        let code = codes.get(operator.get::<u32>(0)? as usize);
        let (name, is_custom) = code.ok_or_else(|| damaged("an operator has no code"))?.clone();
        reader.count(name.len())?;
        let input = |number: i32| (number != -1).then(|| index(number)).transpose();
        let inputs = reader.numbers(operator, 1)?.into_iter().map(input).collect::<Result<_>>()?;
        let options = Some(operator.get(3)?).filter(|&kind| kind != 0).zip(operator.optional(4)?);
        Ok(Operator {
            name,
            is_custom,
            inputs,
            outputs: indices(operator, 2)?,
            options,
            custom_options: operator.get(5)?,
        })
    })?;
    let (inputs, outputs) = (indices(table, 1)?, indices(table, 2)?);
    let mut makers = vec![None; tensors.len()];
    for (at, operator) in operators.iter().enumerate() {
        operator.outputs.iter().for_each(|&output| makers[output] = Some(at));
    }
    let mut subgraph =
        Subgraph { tensors, inputs, outputs, operators, makers, aliases: Default::default() };
    super::lists::find_updates(&mut subgraph);
    super::int4::read_weights(&mut subgraph)?;
    super::hybrid::sign_weights(&mut subgraph);
    Ok(subgraph)
}

fn tensor(reader: &Reader, table: Table, buffers: &[Bytes]) -> Result<Tensor> {
    let name = String::from_utf8_lossy(table.get(3)?).into_owned();
    reader.count(name.len())?;
    let sizes = reader.numbers::<i32>(table, 0)?;
    ensure!(
        sizes.len() <= MAX_RANK,
        TooLarge,
        "'{name}' has more than {MAX_RANK} dimensions, the limit"
    );
    let shape = sizes.iter().map(|&size| usize::try_from(size)).collect::<Result<_, _>>();
    let data = match table.get::<u32>(2)? {
        0 => Some(Bytes::new()),
        buffer => buffers.get(buffer as usize).cloned(),
    };
    let quantization = table.optional::<Table>(4)?;
    const BLOCKWISE: u8 = 2;
    let details = quantization.map_or(Ok(0), |it| it.get::<u8>(4))?;
    let oddities = [
        (table.get::<u32>(10)? != 0, "weights in another file"),
        (details != 0, "blocked or custom quantization"),
    ];
    let blockwise = quantization
        .filter(|_| details == BLOCKWISE)
        .map_or(Ok(None), |it| it.optional::<Table>(5))?;
    let blockwise = blockwise.map(|it| -> Result<_> {
        Ok(Blockwise { scales: it.get(0)?, zero_points: it.get(1)?, size: it.get(2)? })
    });
    Ok(Tensor {
        kind: table.get(1)?,
        shape: shape.map_err(|_| error!("'{name}' has the shape {sizes:?}"))?,
        signature: reader.numbers(table, 7)?,
        data: data.ok_or_else(|| damaged(format_args!("'{name}' has no buffer")))?,
        sparsity: table
            .optional(6)?
            .map(|it| Sparsity::read(reader, it).map(Rc::new))
            .transpose()?,
        scales: quantization.map_or(Ok(Vec::new()), |it| reader.numbers(it, 2))?,
        zero_points: quantization.map_or(Ok(Vec::new()), |it| reader.numbers(it, 3))?,
        quantized_axis: quantization.map_or(Ok(0), |it| it.get(6))?,
        blockwise: blockwise.transpose()?,
        blocks: None,
        is_variable: table.get(5)?,
        oddity: oddities.into_iter().find(|&(applies, _)| applies).map(|(_, what)| what),
        name,
    })
}
