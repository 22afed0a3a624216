//! examples/hip_benchmark, built against the stand-in and gated as its guide says. It times with events,
//! which follow the stand-in's virtual clock, so its samples are the same on any machine.

use crate::guides::follow;
use crate::support::{Site, compile, repository, stand_in};

fn site_with_the_benchmark() -> Site {
    let site = Site::new();
    let paths = [
        repository("tests/hip_headers"),
        repository("examples/hip_benchmark/copy_benchmark.cpp"),
        stand_in().join("libamdhip64.so.7"),
    ];
    let [headers, source, library] = paths.each_ref().map(|path| path.to_str().unwrap());
    compile(&["-I", headers, source, library], &site.path("copy_benchmark"));
    site
}

#[test]
fn the_guide_passes_unchanged_code_and_fails_the_slower_variant() {
    let site = site_with_the_benchmark();
    let printed = follow("gate-your-own-benchmark", &site);
    assert_eq!([printed.matches("No regression").count(), printed.matches(" slower, in ").count()], [1, 3]);

    site.run("seq 10 | xargs -I{} ./copy_benchmark > same.jsonl").assert_exit_code(0);
    site.run("hiplab import same.jsonl --machine node7 --hardware '8 x MI300X' --out same.json")
        .assert_exit_code(0);
    site.run("hiplab compare uploads same.json --min-decided 100%").assert_exit_code(0);
}

#[test]
fn one_wrong_byte_fails_the_gate() {
    // Each of the four chunks of 1 MiB is copied without its last byte.
    site_with_the_benchmark()
        .run("hiplab ab --cmd ./copy_benchmark --head-env STANDIN_FAULT=short@262144 --seed 1")
        .assert_exit_code(3)
        .assert_output_contains("wrong data at byte 262143 of 1048576");
}

#[test]
fn any_positive_number_of_chunks_is_taken_and_no_other() {
    let site = site_with_the_benchmark();
    site.run("CHUNKS=7 ./copy_benchmark")
        .assert_exit_code(0)
        .assert_output_contains("chunked_upload/dir=h2d/size=4MiB");
    for chunks in ["0", "-1", "4x", ""] {
        site.run(&format!("CHUNKS={chunks} ./copy_benchmark"))
            .assert_exit_code(1)
            .assert_output_contains("CHUNKS must be");
    }
}
