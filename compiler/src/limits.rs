//! How large a model may be. Real models lie far within these; they keep a damaged or hostile file
//! from taking the machine's memory or time.

use std::cell::Cell;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::rc::Rc;

use crate::error::{Error, Result, ensure, error};

/// The size of a model file, which is also the most that protobuf allows.
pub const MODEL_BYTES: u64 = 2 << 30;
/// The size of a file of external data. As int8, its floats would fill a packed file.
pub const DATA_BYTES: u64 = 8 << 30;
/// The nodes of a graph. An operator of a source model takes one to a few.
const NODES: usize = 200_000;
/// The names of all nodes, counted for each of their inputs: each may become an instruction that
/// bears it.
pub const NAME_BYTES: usize = 64 << 20;
/// How deep subgraphs may lie within each other.
const NESTING: usize = 16;
/// The atoms in the formula of one dimension.
pub const ATOMS: usize = 64;

/// Refuses a file of more than `limit` bytes.
pub fn check_length(length: u64, limit: u64) -> Result<()> {
    ensure!(length <= limit, TooLarge, "it is larger than {} GiB, the limit", limit >> 30);
    Ok(())
}

/// Refuses subgraphs that lie this deep, if that is too deep.
pub fn check_nesting(depth: usize) -> Result<()> {
    ensure!(depth <= NESTING, TooLarge, "subgraphs lie more than {NESTING} deep, the limit");
    Ok(())
}

/// Refuses a graph of this many nodes, if they are too many.
pub fn check_nodes(count: usize) -> Result<()> {
    ensure!(count <= NODES, TooLarge, "the model has more than {NODES} nodes, the limit");
    Ok(())
}

/// The work that a run of any model may take, in multiply-adds: minutes on one core.
const WORK: u64 = 1 << 42;
/// What each byte of a model's files adds to that: a use for every pixel of a 4K frame.
const WORK_PER_BYTE: u64 = 1 << 23;

/// Refuses a run whose `work`, in multiply-adds, is past `limit`; by default, far above that of any
/// real model of its size. One damaged size can make a valid model that runs for days.
pub fn check_work(work: u64, file_bytes: u64, limit: Option<u64>) -> Result<()> {
    let limit = limit.unwrap_or(file_bytes.saturating_mul(WORK_PER_BYTE).saturating_add(WORK));
    ensure!(
        work <= limit,
        TooLarge,
        "a run at its largest sizes would take the work of {work} multiply-adds, and for this \
         model of {file_bytes} bytes {limit} is the limit; if such a run is meant, pack it and \
         run the packed file"
    );
    Ok(())
}

/// The error of an allocation that failed.
pub fn no_memory(bytes: usize) -> Error {
    error!(OutOfMemory, "cannot allocate {bytes} bytes of memory")
}

/// An empty vector with capacity for `count` elements, or an error that gives their size.
pub fn reserved<T>(count: usize) -> Result<Vec<T>> {
    let mut capacity = Vec::new();
    capacity
        .try_reserve_exact(count)
        .map_err(|_| no_memory(count.saturating_mul(size_of::<T>())))?;
    Ok(capacity)
}

/// A copy of `values`, or an error that gives their size.
pub fn copied<T: Copy>(values: &[T]) -> Result<Vec<T>> {
    let mut copy = reserved(values.len())?;
    copy.extend_from_slice(values);
    Ok(copy)
}

/// The contents of a file of at most `limit` bytes.
pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let file = File::open(path).map_err(Error::io)?;
    let length = file.metadata().map_err(Error::io)?.len();
    check_length(length, limit)?;
    let mut bytes = reserved(length.try_into().unwrap_or(usize::MAX))?;
    // A pipe has no length until it has been read.
    file.take(limit + 1).read_to_end(&mut bytes).map_err(Error::io)?;
    check_length(bytes.len() as u64, limit)?;
    Ok(bytes)
}

/// The bytes of constants that packing may still compute or copy. Clones share one balance.
///
/// A few bytes of a file can ask for a huge constant, or use one weight over and over. So a model
/// gets a fixed sum, and more for each byte that it really holds.
#[derive(Clone)]
pub struct Allowance(Rc<Cell<u64>>);

impl Allowance {
    const MEBIBYTES: u64 = 256;
    const PER_BYTE: u64 = 64;

    /// Adds what a file of this size brings.
    pub fn earn(&self, file_bytes: usize) {
        self.0.update(|left| left.saturating_add(Self::PER_BYTE * file_bytes as u64));
    }

    /// `count` elements that repeat `values`.
    pub fn repeat<T: Clone>(&self, values: &[T], count: usize) -> Result<Vec<T>> {
        self.spend((count as u64).saturating_mul(size_of::<T>() as u64))?;
        let mut repeated = reserved(count)?;
        repeated.extend(values.iter().cycle().take(count).cloned());
        Ok(repeated)
    }

    /// Fails, now and from then on, if less than `bytes` is left.
    pub fn spend(&self, bytes: u64) -> Result<()> {
        self.0.update(|left| left.saturating_sub(bytes));
        ensure!(
            self.0.get() > 0,
            TooLarge,
            "computing the model's constants takes more than {} MiB and {} times the size of its \
             files, the limit; export it with its constants folded",
            Self::MEBIBYTES,
            Self::PER_BYTE
        );
        Ok(())
    }
}

impl Default for Allowance {
    fn default() -> Self {
        Self(Rc::new(Cell::new(Self::MEBIBYTES << 20)))
    }
}
