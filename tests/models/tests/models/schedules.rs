//! A schedule changes the arena, and never a value.

use qmote::Progress;
use qmote_compiler::summary::memory::Memory;
use qmote_compiler::{Options, Target};
use qmote_model_tests::networks::Network;
use qmote_model_tests::{Packed, assert_mentions, noise, pack, refusal, up_to};
use qmote_onnx_builder::Onnx;

fn arena(packed: &Packed) -> usize {
    packed.model().arena_bytes()
}

fn bits(values: Vec<f32>) -> Vec<u32> {
    values.into_iter().map(f32::to_bits).collect()
}

/// `SEEDS` in the environment draws more.
#[test]
fn every_schedule_of_a_drawn_network_gives_the_bits_of_the_whole() {
    let seeds = std::env::var("SEEDS").map_or(60, |it| it.parse().unwrap());
    let mut halved = 0;
    for seed in 0..seeds {
        let target =
            [Target::CortexM4, Target::Any, Target::CortexM55, Target::Rv32imc][seed as usize % 4];
        let mut network = Network::draw(seed, target);
        let (whole, schedules, input) = (network.whole(), network.schedules(), network.input());
        let expected = bits(whole.run(&network.shape, &input));
        for packed in &schedules {
            assert!(bits(packed.run(&network.shape, &input)) == expected, "seed {seed}");
            let in_use = Memory::new(&packed.model()).in_use.into_iter().max().unwrap();
            assert!((arena(packed) / 2..=arena(packed)).contains(&in_use), "seed {seed}");
        }
        let least = network.within(0).err().unwrap();
        assert_eq!(network.within(least - 1).err(), Some(least), "seed {seed}");
        halved += u64::from(least < arena(&whole) / 2);
    }
    assert!(halved > seeds / 10, "{halved}");
}

/// `x` is `[n, 2, 32, 8]`. Each convolution gives so many channels, and the last gives `y`.
fn stack(batch: &str, channels: &[usize]) -> Onnx {
    let mut model = Onnx::new();
    model.input::<f32>("x", &format!("{batch},2,32,8")).node("t0 = Identity(x)");
    for (at, (&from, &to)) in [2].iter().chain(channels).zip(channels).enumerate() {
        model.constant(&format!("w{at}"), &[to, from, 3, 3], &noise(at as u64, 9 * to * from));
        model.node(&format!("t{} = Conv(t{at}, w{at})", at + 1)).ints("pads", &[1; 4]);
    }
    model.node(&format!("y = Identity(t{})", channels.len()));
    model
}

#[test]
fn on_a_board_a_layer_writes_over_its_input() {
    let mut model = stack("1", &[16, 16, 16, 1]);
    model.output::<f32>("y");
    let (board, tensor) = (Options::default().target(Target::CortexM4), 16 * 32 * 8 * 4);
    assert!(arena(&pack(&model, &board)) < tensor * 3 / 2);
    assert!(arena(&pack(&model, &board.ram(usize::MAX))) > 2 * tensor);
}

#[test]
fn on_a_host_only_tensors_beyond_the_cache_run_in_bands() {
    let [small, large] = [64, 8192].map(|channels| {
        let mut model = Onnx::new();
        model.input::<f32>("x", "1024,2").nodes("wide = MatMul(x, up) \n y = MatMul(wide, down)");
        model.constant("up", &[2, channels], &noise(1, 2 * channels));
        model.constant("down", &[channels, 2], &noise(2, 2 * channels)).output::<f32>("y");
        let [whole, default] =
            [Options::default().whole_layers(), Options::default()].map(|it| pack(&model, &it));
        let input = noise(3, 2048);
        assert!(bits(whole.run(&[1024, 2], &input)) == bits(default.run(&[1024, 2], &input)));
        arena(&whole) / arena(&default)
    });
    assert!(small == 1 && large >= 4, "{small} {large}");
}

#[test]
fn float_arithmetic_joins_a_chain() {
    let mut model = stack("1", &[64]);
    model.constant("slopes", &[64, 1, 1], &noise(1, 64)).node("bent = PRelu(y, slopes)");
    model.constant("last", &[1, 64, 1, 1], &noise(2, 64)).node("z = Conv(bent, last)");
    assert!(arena(&pack(model.output::<f32>("z"), &Options::default().ram(16_000))) <= 16_000);
}

#[test]
fn a_budget_that_is_too_small_names_the_layers_that_set_the_least() {
    let (mut fixed, mut varying) = (stack("1", &[2, 64, 2]), stack("n", &[2, 64, 2]));
    let message = refusal(fixed.output::<f32>("y"), &Options::default().ram(100));
    assert_mentions(message, &["--ram 100", "the least possible is", "'t2'", "'t3'"]);
    assert_mentions(refusal(varying.output::<f32>("y"), &up_to(2).ram(100)), &["--dim"]);
}

#[test]
fn each_branch_ends_before_the_next_starts() {
    let mut model = Onnx::new();
    model.input::<f32>("x", "64,4").constant("down", &[512, 4], &noise(0, 2048));
    for name in ["a", "b", "c"] {
        model.node(&format!(
            "from_{name} = {}(x)",
            match name {
                "a" => "Sin",
                "b" => "Cos",
                _ => "Exp",
            }
        ));
        model.node(&format!("wide_{name} = MatMul(from_{name}, up)"));
    }
    for name in ["a", "b", "c"] {
        model.node(&format!("{name} = MatMul(wide_{name}, down)"));
    }
    model.constant("up", &[4, 512], &noise(1, 2048)).node("y = Max(a, b, c)").output::<f32>("y");
    assert!(arena(&pack(&model, &Options::default())) < 64 * 512 * 4 * 5 / 4);
}

#[test]
fn steps_state_and_a_loop_work_beside_bands() {
    let (mut model, mut body) = (stack("1", &[32, 32, 1]), Onnx::new());
    body.input::<i64>("i", "").input::<bool>("goes", "").input::<f32>("old", "1,1,32,8");
    body.nodes("still = Identity(goes) \n new = Sin(old)")
        .output::<bool>("still")
        .output::<f32>("new");
    model.input::<f32>("total", "1,1,32,8").scalar("trips", 3_i64).scalar("yes", true);
    model.node("sum = Add(y, total)").node("next = Loop(trips, yes, sum)").branch("body", &body);
    model.node("shown = Neg(next)").output::<f32>("shown").output::<f32>("next");

    let [whole, banded] = [usize::MAX, 24_000].map(|ram| {
        let packed = pack(
            &model,
            &Options::default().target(Target::CortexM4).state("next", "total").ram(ram),
        );
        let runs = packed.with_instance(|instance| {
            [0, 1, 2].map(|run| {
                instance.input::<f32>(0).unwrap().copy_from_slice(&noise(run, 512));
                while instance.step().unwrap() == Progress::Running {}
                bits(instance.output::<f32>(0).unwrap().to_vec())
            })
        });
        (arena(&packed), runs)
    });
    assert!(whole.0 > 2 * banded.0 && whole.1 == banded.1);
}
