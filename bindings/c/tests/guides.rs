//! The guides show the very files that CI builds.

use std::fs;
use std::path::Path;

#[test]
fn each_listing_is_the_file_that_it_links_to() {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs");
    let mut listings = 0;
    for guide in ["c.md", "android.md", "language-models.md"] {
        let guide = fs::read_to_string(docs.join(guide)).unwrap();
        for (at, marker) in guide.match_indices("):\n\n```") {
            let Some((_, path)) = guide[..at].lines().last().unwrap().split_once("`](") else {
                continue;
            };
            let (_, code) = guide[at + marker.len()..].split_once('\n').unwrap();
            let (code, _) = code.split_once("```").unwrap();
            assert_eq!(code, fs::read_to_string(docs.join(path)).unwrap(), "{path}");
            listings += 1;
        }
    }
    assert_eq!(listings, 7);
}
