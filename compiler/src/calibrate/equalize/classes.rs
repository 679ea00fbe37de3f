//! Sorts channels into a few classes. Each has some steps, and takes the largest of its class.

/// The most classes. Each costs a table of 256 bytes.
const MOST: usize = 16;
/// The bits that the mean step must gain by one more class.
const WORTH_A_CLASS: f64 = 0.02;
/// The same for having more than one, which takes a slower instruction.
const WORTH_SEVERAL: f64 = 1.0;

/// Some channels, and the best way to cut them in two.
struct Class {
    members: Vec<usize>,
    /// How many of the members go to the first part.
    first: usize,
    /// The bits that all their steps gain by that.
    gain: f64,
}

/// The channels of each class, or `None` if they had better stay together. Each of `steps` has a
/// positive one for every channel.
pub fn sort(steps: &[Vec<f32>]) -> Option<Vec<Vec<usize>>> {
    let logarithms = |steps: &Vec<f32>| steps.iter().map(|&it| libm::log2(it.into())).collect();
    let bits = Vec::<Vec<_>>::from_iter(steps.iter().map(logarithms));
    let count = (steps.len() * steps[0].len()) as f64;
    let (mut classes, mut gained) = (vec![Class::new(&bits, (0..steps[0].len()).collect())], 0.0);
    while classes.len() < MOST {
        classes.sort_by(|a, b| a.gain.total_cmp(&b.gain));
        let Some(best) = classes.pop_if(|it| it.gain > WORTH_A_CLASS * count) else { break };
        let parts: [_; 2] = best.members.split_at(best.first).into();
        classes.extend(parts.map(|part| Class::new(&bits, part.into())));
        gained += best.gain;
    }
    (gained > WORTH_SEVERAL * count).then(|| classes.into_iter().map(|it| it.members).collect())
}

impl Class {
    /// Tries each cut in the order of each step.
    fn new(bits: &[Vec<f64>], mut members: Vec<usize>) -> Self {
        let (mut best, count) =
            (Self { members: members.clone(), first: 0, gain: 0.0 }, members.len());
        for order in bits {
            members.sort_by(|&a, &b| order[a].total_cmp(&order[b]));
            let (heads, tails) = (shared(bits, members.iter()), shared(bits, members.iter().rev()));
            let gain =
                |first: usize| heads[count - 1] - heads[first - 1] - tails[count - first - 1];
            let cut = (1..count).max_by(|&a, &b| gain(a).total_cmp(&gain(b)));
            if let Some(first) = cut.filter(|&it| gain(it) > best.gain) {
                best = Self { members: members.clone(), first, gain: gain(first) };
            }
        }
        best
    }
}

/// The sum of all `bits` of the first of these channels, of the first two as a class, and so on.
fn shared<'a>(bits: &[Vec<f64>], members: impl Iterator<Item = &'a usize>) -> Vec<f64> {
    let mut largest = vec![f64::NEG_INFINITY; bits.len()];
    let each = members.zip(1..).map(|(&member, count)| {
        largest
            .iter_mut()
            .zip(bits)
            .for_each(|(largest, bits)| *largest = largest.max(bits[member]));
        f64::from(count) * largest.iter().sum::<f64>()
    });
    each.collect()
}
