//! Many packed models on one firmware that has every operator.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use clap::Parser;
use qmote::Model;
use qmote_cli::array::Array;
use qmote_cli::board::inference::{Args, Inference};
use qmote_compiler::AlignedBytes;
use qmote_model_tests::networks::Network;
use qmote_model_tests::{sound, with_instance};
use qmote_sdk::Sources;
use qmote_sdk::board::{Emulator, Firmware};
use qmote_self_test::fill_input;

const NETWORKS: u64 = 12;

pub fn check(emulator: &Emulator) -> Result<()> {
    let (board, folder) = (&emulator.board, tempfile::tempdir()?);
    let mut files = Vec::new();
    for seed in 0..NETWORKS {
        let mut network = Network::draw(seed, board.target.pack_target().parse()?);
        let (whole, input) = (network.whole(), network.input());
        for packed in network.schedules() {
            let [got, want] = [&packed, &whole].map(|it| it.run(&network.shape, &input));
            anyhow::ensure!(got == want, "a schedule of network {seed} changes a value");
            files.push((format!("network {seed}"), packed.0));
        }
    }
    for entry in fs::read_dir(Sources::checkout().root.join("tests/models/frozen"))? {
        let path = entry?.path();
        if path.extension().is_some_and(|it| it == "qmote") {
            files.push((path.display().to_string(), fs::read(path)?[..].into()));
        }
    }

    let (firmware, mut spare) =
        (Firmware::runner(&emulator.sources, board, None, false)?, usize::MAX);
    for (name, bytes) in &files {
        let unused = Inference::new(emulator, arguments(bytes, folder.path())?)
            .and_then(|it| it.verify(&firmware));
        spare = spare.min(unused.with_context(|| format!("{name} on {}", board.name))?);
    }
    println!(
        "{} models give the host's bits on {}, with {spare} bytes of stack or more to spare",
        files.len(),
        board.name
    );
    Ok(())
}

/// Writes the model and inputs of the largest size to `folder`.
fn arguments(bytes: &AlignedBytes, folder: &Path) -> Result<Args> {
    let (model, mut seed) = (Model::new(bytes)?, 1);
    let mut paths = vec!["".into(), folder.join("model.qmote")];
    fs::write(&paths[1], &bytes[..])?;
    for (index, input) in model.inputs().enumerate() {
        let bytes =
            with_instance(model, |it| fill_input(it, index, &mut seed).map(<[u8]>::to_vec))?;
        let shape = input.dimensions().map(|it| it.bound()).collect();
        let array = match sound(&model) {
            Some(samples) => Array::new(vec![samples.len()], &samples),
            None => Array { element: input.element_type(), shape, bytes },
        };
        paths.push(folder.join(format!("input_{index}.npy")));
        array.write(&paths[2 + index])?;
    }
    Ok(Args::try_parse_from(paths)?)
}
