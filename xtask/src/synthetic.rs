//! Seeded ONNX models of one dynamic-quantized product, and the host's command that packs them.

use std::path::{Path, PathBuf};

use anyhow::Result;
use npyz::WriterBuilder;
use qmote_onnx_builder::{Element, Onnx, f16};
use xshell::{Shell, cmd};

use crate::workspace;

/// `rows × depth × columns`.
pub type Shape = [usize; 3];

/// What follows the product.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Then {
    Nothing,
    /// A cast to f16, Tanh, and a cast back.
    TanhInF16,
}

/// Builds the `qmote` command, for the host or to be emulated as `triple`.
pub fn command(shell: &Shell, triple: Option<&str>) -> Result<PathBuf> {
    let target = triple.map(|triple| format!("--target={triple}"));
    let profile = if triple.is_some() { "emulated" } else { "release" };
    let build = cmd!(shell, "cargo build --quiet --profile {profile} --package qmote-cli");
    build.args(target).quiet().run()?;
    Ok(workspace::target_dir().join(triple.unwrap_or_default()).join(profile).join("qmote"))
}

/// The host's command: the one that is `given`, or else a fresh build.
pub fn command_or(shell: &Shell, given: Option<&Path>) -> Result<PathBuf> {
    given.map_or_else(|| command(shell, None), |path| Ok(std::path::absolute(path)?))
}

/// Writes a model with signed per-channel weights within ±127 and a bias.
pub fn source(shell: &Shell, shape: Shape, then: Then) -> Result<PathBuf> {
    let [rows, depth, columns] = shape;
    let mut random = fastrand::Rng::with_seed(1);
    let weights: Vec<i8> = (0..depth * columns).map(|_| random.i8(-127..=127)).collect();
    let mut floats =
        |scale: f32| Vec::from_iter((0..columns).map(|_| (random.f32() + 0.1) * scale));

    let mut model = Onnx::new();
    model
        .input::<f32>("x", &format!("{rows},{depth}"))
        .constant("weights", &[depth, columns], &weights)
        .vector("scales", &floats(1e-3))
        .vector("zeros", &vec![0_i8; columns])
        .vector("bias", &floats(1.0))
        .node("y = com.microsoft.DynamicQuantizeMatMul(x, weights, scales, zeros, bias)");
    match then {
        Then::Nothing => model.output::<f32>("y"),
        Then::TanhInF16 => {
            model.node("h = Cast(y)").int("to", f16::CODE.into()).node("t = Tanh(h)");
            model.node("z = Cast(t)").int("to", f32::CODE.into()).output::<f32>("z")
        }
    };
    save(shell, &format!("{rows}x{depth}x{columns}-{then:?}"), &model)
}

/// Writes a `MatMulNBits` of 4-bit weights in blocks of 32, with scales of any bits.
pub fn nibbles(shell: &Shell, [rows, depth, columns]: Shape) -> Result<PathBuf> {
    let (mut random, blocks) = (fastrand::Rng::with_seed(1), depth / 32);
    let weights = Vec::from_iter((0..columns * depth / 2).map(|_| random.u8(..)));
    let scales = Vec::from_iter((0..columns * blocks).map(|_| (random.f32() + 0.1) * 1e-2));
    let mut model = Onnx::new();
    model.input::<f32>("x", &format!("{rows},{depth}")).output::<f32>("y");
    model.constant("weights", &[columns, blocks, 16], &weights).constant(
        "scales",
        &[columns, blocks],
        &scales,
    );
    model.node("y = com.microsoft.MatMulNBits(x, weights, scales)");
    for (name, value) in
        [("K", depth), ("N", columns), ("bits", 4), ("block_size", 32), ("accuracy_level", 4)]
    {
        model.int(name, value as i64);
    }
    save(shell, &format!("{rows}x{depth}x{columns}-int4"), &model)
}

fn save(shell: &Shell, name: &str, model: &Onnx) -> Result<PathBuf> {
    let path =
        shell.create_dir(workspace::target_dir().join("synthetic"))?.join(format!("{name}.onnx"));
    shell.write_file(&path, model.bytes())?;
    Ok(path)
}

/// The model of [`source`], packed with the default layout.
pub fn packed(shell: &Shell, shape: Shape, then: Then) -> Result<PathBuf> {
    let (qmote, source) = (command(shell, None)?, source(shell, shape, then)?);
    let packed = source.with_extension("qmote");
    cmd!(shell, "{qmote} pack {source} -o {packed}").quiet().output()?;
    Ok(packed)
}

/// Writes a `.npy` file of this shape, with a call of `value` for each element.
pub fn write_npy<T: npyz::AutoSerialize>(
    path: &Path,
    shape: &[usize],
    value: impl FnMut() -> T,
) -> Result<()> {
    let sizes = Vec::from_iter(shape.iter().map(|&size| size as u64));
    let file = std::io::BufWriter::new(std::fs::File::create(path)?);
    let mut npy =
        npyz::WriteOptions::new().default_dtype().shape(&sizes).writer(file).begin_nd()?;
    npy.extend(std::iter::repeat_with(value).take(shape.iter().product()))?;
    Ok(npy.finish()?)
}
