//! `cargo xtask damage`: gives the `qmote` command randomly damaged files, within limits.

use std::mem::offset_of;

use anyhow::{Result, bail, ensure};
use fastrand::Rng;
use qmote_format::{Header, checksum};
use xshell::cmd;

use super::{KINDS, Seeds};
use crate::{synthetic, workspace};

/// Ends a command that takes more than 10 seconds or 4 GB.
const LIMITS: [&str; 3] = ["10", "prlimit", "--as=4000000000"];

/// Counts, sizes and offsets at which checks tend to fail.
const EDGES: [u32; 9] = [0, 1, 1 << 16, 1 << 20, 1 << 24, 1 << 28, (1 << 31) - 1, 1 << 31, !0];

/// The arguments of the task.
#[derive(clap::Args)]
pub struct Args {
    /// How many files to make of each kind.
    #[arg(long, default_value_t = 2000)]
    files: usize,
    /// Another number makes other files.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    seeds: Seeds,
}

/// Changes a few bits, bytes or words, mostly near the ends, where the structure is.
fn damage(file: &mut Vec<u8>, random: &mut Rng) {
    let length = file.len();
    for _ in 0..[1, 1, 1, 2, 4, 16][random.usize(..6)] {
        let near = random.usize(..length.min(4096));
        let at = [near, length - 1 - near, random.usize(..length)][random.usize(..3)];
        match (random.u8(..3), file[at & !3..].first_chunk_mut()) {
            (0, Some(word)) => *word = EDGES[random.usize(..EDGES.len())].to_le_bytes(),
            (1, _) => file[at] = random.u8(..),
            _ => file[at] ^= 1 << random.u8(..8),
        }
    }
    if random.u8(..20) == 0 {
        file.truncate(random.usize(..length));
    }
}

/// Makes the checksum of a packed file right again, so that the damage gets past it.
fn seal(file: &mut [u8]) {
    let (at, sum) = (offset_of!(Header, checksum), checksum(file));
    if let Some(field) = file.get_mut(at..at + 4) {
        field.copy_from_slice(&sum.to_le_bytes());
    }
}

/// The multiply-adds that a file of this length may ask for. The command's own limit allows runs of
/// minutes, which would look like hangs here.
fn work_limit(file_bytes: usize) -> u64 {
    (1 << 31) + 16_384 * file_bytes as u64
}

/// Runs the task.
pub fn run(args: Args) -> Result<()> {
    let shell = workspace::shell()?;
    let (qmote, mut random) = (synthetic::command(&shell, None)?, Rng::with_seed(args.seed));
    for (extension, _) in KINDS {
        let mut seeds = args.seeds.read(extension, 2 << 20)?;
        seeds.retain(|seed| !seed.is_empty());
        let path = workspace::target_dir().join("damaged").with_extension(extension);
        let mut ran = 0;
        for _ in 0..args.files {
            let mut file = seeds[random.usize(..seeds.len())].clone();
            damage(&mut file, &mut random);
            if extension == "qmote" {
                seal(&mut file);
            }
            let work_limit = work_limit(file.len()).to_string();
            shell.write_file(&path, file)?;
            let line = cmd!(shell, "timeout {LIMITS...} {qmote} bench {path} --iterations 1");
            let end = line.args(["--work-limit", &work_limit]).ignore_status().output()?;
            match end.status.code() {
                Some(0) => ran += 1,
                Some(1) => {}
                _ => bail!(
                    "`{qmote:?} bench {path:?} --work-limit {work_limit}` crashed or ran out of \
                     time: {end:?}"
                ),
            }
        }
        println!(
            "Of {} damaged .{extension} files, {ran} ran and the rest were refused",
            args.files
        );
        ensure!(ran > 0, "nothing got as far as running");
    }
    Ok(())
}
