//! The files beside a model that hold its weights.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Component, Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use bytes::Bytes;

use super::proto;
use crate::error::{Result, bail, ensure, error};
use crate::import::LFS_POINTER;
use crate::limits;

/// Each file is read once, however many tensors lie in it.
pub struct DataFiles {
    /// The path of the model file; none for a model in memory.
    model: Option<PathBuf>,
    contents: Mutex<HashMap<PathBuf, Bytes>>,
}

impl DataFiles {
    pub fn beside(model: Option<&Path>) -> Self {
        Self { model: model.map(Path::to_owned), contents: Mutex::default() }
    }

    /// Where the external data of `graph` is said to be.
    pub fn paths(&self, graph: &proto::Graph) -> Vec<PathBuf> {
        let path = |location| Some(self.model.as_ref()?.with_file_name(relative(location)));
        locations(graph).into_iter().filter_map(path).collect()
    }

    /// The size of all files that hold data of `graph`. Those that are missing count as empty.
    pub fn bytes(&self, graph: &proto::Graph) -> usize {
        let paths = locations(graph).into_iter().filter_map(|location| self.arg_max(location).ok());
        let paths: HashSet<_> = paths.collect();
        paths.iter().filter_map(|path| path.metadata().ok()).map(|it| it.len() as usize).sum()
    }

    /// The data of a tensor that takes `size` bytes.
    pub fn read(&self, tensor: &proto::Tensor, size: usize) -> Result<Bytes> {
        let number = |key: &str, default: usize| {
            let parsed = entry(tensor, key).map_or(Ok(default), str::parse);
            parsed.map_err(|_| error!("the {key} of its external data is not a number"))
        };
        let location =
            entry(tensor, "location").ok_or_else(|| error!("its external data has no location"))?;
        let (offset, length) = (number("offset", 0)?, number("length", size)?);
        ensure!(length == size, "its external data has {length} bytes, but its shape takes {size}");

        let file = self.contents(self.arg_max(location)?);
        let file =
            file.map_err(|cause| error!("cannot read its external data '{location}': {cause}"))?;
        ensure!(
            !file.starts_with(LFS_POINTER),
            "its external data '{location}' is a Git LFS pointer; fetch it with `git lfs pull`"
        );
        let data = file.get(offset..).and_then(|rest| rest.get(..size));
        data.map(|data| file.slice_ref(data)).ok_or_else(|| {
            error!("its external data '{location}' is cut short; copy that file again")
        })
    }

    fn contents(&self, path: PathBuf) -> Result<Bytes> {
        let mut known = self.contents.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(contents) = known.get(&path) {
            return Ok(contents.clone());
        }
        let contents = limits::read(&path, limits::DATA_BYTES)?.into();
        Ok(known.entry(path).or_insert(contents).clone())
    }

    /// The file that `location` names, which must be in the model's folder.
    ///
    /// Model caches hold folders of links into one store, so a link may also lead to the folder
    /// that the model file itself really lies in.
    fn arg_max(&self, location: &str) -> Result<PathBuf> {
        let Some(model) = &self.model else {
            bail!("its data is in the file '{location}'; compile the model from its path");
        };
        let outside = || {
            error!(
                "its external data '{location}' is outside the model's folder; save the model with \
                 its data beside it"
            )
        };
        let relative = relative(location);
        let goes_down = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        if !relative.components().all(goes_down) {
            return Err(outside());
        }
        let folder = model.parent().filter(|folder| folder != &"").unwrap_or(".".as_ref());
        let path = folder.join(relative).canonicalize().map_err(|cause| {
            error!(
                "cannot find its external data '{location}': {cause}; copy that file to the \
                 model's folder"
            )
        })?;
        let store = model.canonicalize().ok().and_then(|model| model.parent().map(Path::to_owned));
        let allowed = [folder.canonicalize().ok(), store];
        if !allowed.iter().flatten().any(|folder| path.starts_with(folder)) {
            return Err(outside());
        }
        ensure!(path.is_file(), "its external data '{location}' is not a file");
        Ok(path)
    }
}

/// The files that the tensors of `graph` name: its weights, its attributes, and its subgraphs'.
fn locations(graph: &proto::Graph) -> BTreeSet<&str> {
    let attributes = || graph.nodes.iter().flat_map(|node| &node.attributes);
    let tensors = graph.initializers.iter().chain(attributes().filter_map(|it| it.tensor.as_ref()));
    let nested = attributes().filter_map(|it| it.graph.as_ref()).flat_map(locations);
    tensors.filter_map(|tensor| entry(tensor, "location")).chain(nested).collect()
}

fn entry<'a>(tensor: &'a proto::Tensor, key: &str) -> Option<&'a str> {
    tensor.external_data.iter().find(|entry| entry.key == key).map(|entry| entry.value.as_str())
}

/// A model that was saved on Windows may have backslashes.
fn relative(location: &str) -> PathBuf {
    location.replace('\\', "/").into()
}
