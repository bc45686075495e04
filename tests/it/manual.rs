//! The manual's examples, run as they stand.

use std::path::Path;
use std::{env, fs};

use crate::support::{BINARY, Home, Program};

/// Makes a test for each page. It runs every `sh` block, each in a scratch home of its own.
macro_rules! pages {
    ($($test:ident: $page:literal, $needs:literal,)*) => {$(
        #[test]
        #[ignore = $needs]
        fn $test() {
            run_examples($page);
        }
    )*};
}

pages! {
    the_install_example_runs: "docs/install.md", "needs bash",
    the_suspension_example_runs: "docs/service.md", "needs bash",
    the_doctor_example_runs: "docs/watching.md", "needs bash",
    the_recipes_run: "docs/recipes.md", "needs curl, gdb, jq, python3 and vim",
}

fn run_examples(page: &str) {
    let text = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(page)).unwrap();
    let blocks: Vec<_> = text.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0).collect();
    assert!(!blocks.is_empty(), "{page} has no examples");
    let path = format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), env::var("PATH").unwrap());
    for block in blocks {
        let home = Home::new();
        let ended = Program::run(home.program("bash").args(["-e", "-o", "pipefail", "-c", block]).env("PATH", &path));
        assert!(ended.status.success(), "{page}:\n{block}\n{}\n{}", ended.stdout, ended.stderr);
    }
}
