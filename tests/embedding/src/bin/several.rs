//! A build script that tests can start, which embeds each of its arguments: `MODEL`, or
//! `NAME,MODEL,TARGET`. It goes on after an error, and prints it.

use qmote_compiler::{Embedded, Error, Options, embed, embed_with};

fn embed_argument(argument: &str) -> Result<Embedded, Error> {
    match Vec::from_iter(argument.split(','))[..] {
        [name, model, target] => {
            embed_with(name, model, &Options::default().target(target.parse()?))
        }
        _ => embed(argument),
    }
}

fn main() {
    for error in std::env::args().skip(1).filter_map(|it| embed_argument(&it).err()) {
        eprintln!("{error}");
    }
}
