//! Every collective, on the stand-in and on the host backend.

use crate::support::{Site, needs_program};

pub const COLLECTIVES: [&str; 9] = [
    "all_reduce",
    "all_gather",
    "reduce_scatter",
    "broadcast",
    "reduce",
    "scatter",
    "gather",
    "alltoall",
    "sendrecv",
];

/// Scatter's broadcast by plain copies is left out, since no fault of a collective reaches it.
const BY_A_COLLECTIVE: &str = "all_reduce all_gather reduce_scatter broadcast reduce gather alltoall sendrecv \
                               'scatter/transport=ccl' 'scatter/*algo=kernel'";

#[test]
fn each_has_both_transports_and_places_every_mode_and_type_and_a_graph() {
    let ids = Site::new().run("hiplab list --lib-dir $STANDIN --profile standard").assert_exit_code(0).out;
    for collective in COLLECTIVES {
        let mut wanted = vec!["launch=graph"];
        wanted.extend(["place=in", "place=out"].iter().filter(|_| collective != "scatter"));
        wanted.extend(["mode=distinct", "mode=same", "mode=contiguous", "mode=round_robin"]);
        wanted.extend(["=f32", "=f64", "=i32", "=i64", "=f16", "=bf16"]);
        wanted.extend(
            ["op=sum", "op=min", "op=max", "op=avg"].iter().filter(|_| collective.contains("reduce")),
        );
        for transport in ["ccl", "direct"] {
            let own =
                || ids.lines().filter(|id| id.starts_with(&format!("{collective}/transport={transport}/")));
            let absent: Vec<_> = wanted.iter().filter(|&&part| !own().any(|id| id.contains(part))).collect();
            assert!(absent.is_empty(), "{collective} by {transport} lacks {absent:?}");
        }
    }
}

#[test]
fn a_misplaced_chunk_a_missing_share_and_a_wrong_last_rank_fail_every_case() {
    let site = Site::new();
    for fault in ["misplaced", "missing_share", "last_rank"] {
        let verify =
            format!("hiplab verify {BY_A_COLLECTIVE} --lib-dir $STANDIN --sizes 16KiB --num-devices 8");
        let ran = site
            .run(&format!("STANDIN_FAULT='{fault}@*' {verify}"))
            .assert_exit_code(3)
            .assert_output_contains("\n0 verified, 0 skipped");
        for (collective, transport) in COLLECTIVES.iter().flat_map(|name| [(name, "ccl"), (name, "direct")]) {
            let start = format!("FAILED   {collective}/transport={transport}/");
            assert!(
                ran.out.lines().any(|line| line.starts_with(&start) && line.contains("corrupt: rank ")),
                "{start}"
            );
        }
    }
}

#[test]
fn wrong_data_names_its_rank() {
    let four = "--lib-dir $STANDIN --mode same --ranks-per-device 4 --sizes 16KiB";
    let verify = format!("STANDIN_FAULT='last_rank@*' hiplab verify reduce_scatter all_reduce {four}");
    let ran = Site::new().run(&verify).assert_exit_code(3);
    assert!(ran.out.lines().rev().skip(1).all(|line| line.contains("corrupt: rank 3")), "{}", ran.out);
}

#[test]
fn a_graph_that_does_nothing_fails_even_in_place() {
    let graphs = "'*launch=graph*' --lib-dir $STANDIN --profile standard --sizes 4KiB --mode 2";
    let ran = Site::new().run(&format!("STANDIN_FAULT='empty_graph@*' hiplab verify {graphs}"));
    ran.assert_exit_code(3)
        .assert_output_contains("\n0 verified, 0 skipped")
        .assert_output_contains("place=in/launch=graph")
        .assert_output_contains("FAILED   peer_copy/");
}

#[test]
fn any_root_and_any_number_of_ranks_verify() {
    let site = Site::new();
    let direct = "'*transport=direct*place=*' --profile standard --sizes 10007 --dtype bf16,i64";
    for placement in ["--mode 3 --num-devices 3 --root 5", "--mode 1 --ranks-per-device 17 --root 16"] {
        for backend in ["--lib-dir $STANDIN", "--backend host --devices 0,1,2"] {
            site.run(&format!("hiplab verify {direct} {placement} {backend}"))
                .assert_exit_code(0)
                .assert_output_contains(" 0 skipped, 0 failed");
        }
    }
    let root = "hiplab verify broadcast gather all_reduce --lib-dir $STANDIN --sizes 4KiB --root";
    site.run(&format!("{root} 7"))
        .assert_exit_code(0)
        .assert_output_contains("root=7")
        .assert_output_contains(" 0 skipped");
    site.run(&format!("{root} 8"))
        .assert_exit_code(0)
        .assert_output_contains("--root 8 is not among 8 ranks");
    site.run("hiplab verify 'alltoall' --lib-dir $STANDIN --sizes 4KiB --mode 1 --ranks-per-device 1")
        .assert_exit_code(0)
        .assert_output_contains("all-to-all can hang")
        .assert_output_contains("nothing to move");
}

#[test]
fn a_call_that_the_library_lacks_skips_only_its_cases() {
    let older = "mkdir old; cp -P $STANDIN/* old; sed -i 's/ncclGather/ncclHidden/g' old/libamdhip64.so.7";
    let ran = Site::new()
        .run(&format!("{older}; hiplab verify gather all_gather --lib-dir old --sizes 4KiB"))
        .assert_exit_code(0);
    for line in ran.out.lines().rev().skip(1) {
        let is_skipped = line.starts_with("skipped") && line.ends_with("has no ncclGather");
        assert_eq!(is_skipped, line.contains(" gather/transport=ccl"), "{line}");
    }
}

#[test]
fn every_collective_verifies_across_processes() {
    if needs_program("mpirun") {
        let verify = format!(
            "hiplab verify --across-ranks {} --lib-dir $STANDIN --sizes 10007",
            COLLECTIVES.join(" ")
        );
        let ran = Site::new().run(&format!("mpirun --oversubscribe --bind-to none -np 3 {verify} --root 2"));
        let ran = ran
            .assert_exit_code(0)
            .assert_output_contains(" 0 skipped, 0 failed")
            .assert_output_contains("launch=graph");
        assert!(COLLECTIVES.iter().all(|name| ran.out.contains(&format!("ok       {name}/transport=ccl/"))));
    }
}

#[test]
fn a_collective_is_reported_in_busbw() {
    let site = Site::new();
    let run = "hiplab run 'all_reduce/transport=direct/*place=out/clock=device' $SIM --sizes 1M --runs 3";
    site.run(&format!("{run} --out old.json"))
        .assert_exit_code(0)
        .assert_output_contains("busbw 193, algbw 111 GB/s")
        .assert_output_excludes("head:");
    site.run(&format!("STANDIN_SLOW=*-3:2 {run} --out new.json")).assert_exit_code(0);
    site.run("hiplab compare old.json new.json")
        .assert_exit_code(1)
        .assert_output_contains("busbw 193 → 126 GB/s");
}

#[test]
fn library_cases_have_the_batch_of_rccl_tests() {
    let site = Site::new();
    let batches = |ranks: u32, globs: &str| -> Vec<_> {
        // A case that is skipped for lack of the library has its batch too, and needs no memory.
        let flags = "--backend host --mode same --sizes 64K,256M --runs 1 --out r.json";
        site.run(&format!("hiplab run {globs} {flags} --ranks-per-device {ranks}")).assert_exit_code(4);
        let cases = site.json("r.json")["cases"].take();
        cases.as_array().unwrap().iter().map(|it| it["case"]["work"]["batch"].as_u64().unwrap()).collect()
    };
    assert_eq!(batches(8, "'reduce_scatter/transport=ccl/*f32/op=sum/place=out/clock=*'"), [20; 2]);
    assert_eq!(batches(8, "'scatter/transport=ccl/algo=native/*f32/root=0/clock=*'"), [20; 2]);
    assert_eq!(batches(8, "'gather/transport=ccl/*place=out'"), [20; 2]);
    assert_eq!(batches(2, "'reduce_scatter/transport=ccl/*f32/op=sum/place=out/clock=*'"), [20; 2]);
    assert_eq!(site.json("r.json")["cases"][0]["case"]["work"]["revision"], 4);
}

#[test]
fn sizes_take_ranges() {
    let site = Site::new();
    let list = "hiplab list --backend host 'all_reduce/transport=direct/*place=out' --sizes";
    let sizes = |sizes: &str| -> Vec<_> {
        let ids = site.run(&format!("{list} {sizes}")).assert_exit_code(0).out;
        ids.lines().map(|id| id.rsplit('=').next().unwrap().to_owned()).collect()
    };
    assert_eq!(sizes("4K..16K,100,8K"), ["100B", "4KiB", "8KiB", "16KiB"]);
    assert_eq!([sizes("8..16G").len(), sizes("1M..64M/4").len()], [32, 25]);
    site.run(&format!("{list} 1G..8")).assert_exit_code(2).assert_output_contains("smaller end");
}
