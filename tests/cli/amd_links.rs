//! Links, slots and caches of AMD's nodes, as the stand-in imitates them.

use crate::support::{Site, imitating};

/// The rate of each case by the virtual clock, as busbw for a collective.
fn rates(site: &Site, variables: &str, cases: &str) -> Vec<f64> {
    site.run(&format!("{variables} hiplab run {cases} $SIM --runs 1 --out r.json")).assert_exit_code(0);
    let rate = |result: &serde_json::Value| {
        let work = &result["case"]["work"];
        let time = result["outcome"]["measured"][0]["samples"][0].as_f64().unwrap();
        work["bytes"].as_f64().unwrap() * work["bus_factor"].as_f64().unwrap_or(1.0) / time
    };
    site.json("r.json")["cases"].as_array().unwrap().iter().map(rate).collect()
}

/// Of one of the imitated MI300X's links.
const LINK: f64 = 48.0;

#[track_caller]
fn expect_the_sum_of_links(rates: &[f64], links: &[f64]) {
    assert_eq!(rates.len(), links.len());
    for (rate, links) in rates.iter().zip(links) {
        assert!((0.9..=1.0).contains(&(rate / (links * LINK))), "{rates:?}");
    }
}

#[test]
fn our_collective_kernels_keep_every_link_busy() {
    let cases = "'scatter/*algo=kernel*clock=device' 'alltoall/transport=direct/*place=out/clock=device' \
                 'reduce_scatter/transport=direct/*dtype=f32/op=sum/place=out/clock=device'";
    // At this size a GPU holds only half of a launch's blocks at once.
    let cases = format!("{cases} --num-devices 8 --sizes 16MiB");
    expect_the_sum_of_links(&rates(&Site::new(), &imitating("mi300x"), &cases), &[7.0; 3]);
}

#[test]
fn a_card_in_a_narrow_slot_is_noticed_behind_its_own_switch() {
    let site = Site::new();
    let slot = "tree/devices/*/ffff:3d:00.0/ffff:3e:00.0";
    site.run(&format!("cp -a $STANDIN/.sysfs/mi300x tree; cd {slot}; echo 8 > current_link_width"))
        .assert_exit_code(0);
    let run = "STANDIN_MACHINE=mi300x HIPLAB_SYSFS=tree hiplab run '*timing=ready*' $SIM --runs 1";
    let ran =
        site.run(run).assert_exit_code(0).assert_output_contains("GPU 3 has a host link of x8, not x16");
    assert_eq!(ran.out.matches("has a host link").count(), 1);
}

#[test]
fn every_partition_has_its_gpus_node_and_mode() {
    let site = Site::new();
    let run = "hiplab run 'stream_memcpy/dir=h2d/*/device=1' $SIM --sizes 4KiB --runs 1 --out r.json";
    site.run(&format!("{} {run} --devices 1,63", imitating("mi300x-cpx")))
        .assert_exit_code(0)
        .assert_output_contains("CPX/NPS1");
    let recording = site.json("r.json");
    assert_eq!(recording["cases"][0]["case"]["facts"]["numa_node"], "1");
    assert_eq!(recording["environment"]["system"]["GPU 1 host link"], "x16");
}

#[test]
fn a_healthy_mi250x_has_no_slow_link_and_a_sick_one_is_named() {
    let site = Site::new();
    let pairs = "'*=pair/engine=kernel/*=push/*=device' --profile standard $SIM --sizes 128KiB --runs 1";
    let fleet = |trouble: &str| {
        site.run(&format!("{} {trouble} hiplab run {pairs} --out node/a.json", imitating("mi250x")))
            .assert_exit_code(0);
        site.run("hiplab fleet node")
    };
    fleet("").assert_exit_code(0);
    let facts = |to: u32| {
        let cases = site.json("node/a.json")["cases"].take();
        let is_it = |it: &&serde_json::Value| {
            it["case"]["id"].as_str().unwrap().contains(&format!("src=0/dst={to}/"))
        };
        cases.as_array().unwrap().iter().find(is_it).unwrap()["case"]["facts"]["link_rate"].to_string()
    };
    assert_eq!([1, 6, 2, 3].map(facts), ["\"200 GB/s\"", "\"100 GB/s\"", "\"50 GB/s\"", "null"]);
    fleet("STANDIN_SLOW=2-3:1.6").assert_exit_code(1).assert_output_contains("GPU 2 → GPU 3");
}

#[test]
fn a_radeons_infinity_cache_counts_as_cache() {
    let run = "hiplab run '*self/engine=api*clock=device' $SIM --sizes 4MiB --runs 1 --devices 1";
    Site::new()
        .run(&format!("{} {run}", imitating("radeon")))
        .assert_exit_code(0)
        .assert_output_contains("fits the 96 MiB cache");
}

#[test]
fn an_mi300as_buffers_must_fit_in_host_memory() {
    let verify = "hiplab verify '*self/engine=api*' --lib-dir $STANDIN --sizes 8T";
    let site = Site::new();
    site.run(&format!("{} {verify}", imitating("mi300a")))
        .assert_exit_code(4)
        .assert_output_contains("does not fit in host memory");
    site.run(&format!("{} {verify}", imitating("mi300x")))
        .assert_exit_code(4)
        .assert_output_contains("the memory left on device 0");
}

const FAN_OUT: &str = "'peer_copy/pattern=one_to_all/engine=api/*clock=device' --sizes 1MiB";

#[test]
fn fan_outs_reach_the_sum_of_their_links() {
    let cases = "'peer_copy/pattern=one_to_all' 'peer_copy/pattern=all_to_all' --sizes 1MiB";
    let site = Site::new();
    expect_the_sum_of_links(&rates(&site, &imitating("mi300x"), cases), &[7.0, 7.0, 56.0, 56.0]);
    assert_eq!(site.json("r.json")["cases"][0]["case"]["facts"]["GPU_MAX_HW_QUEUES"], "8");
}

#[test]
fn the_reference_and_a_users_setting_keep_their_queues() {
    let site = Site::new();
    let few = rates(&site, &format!("{} GPU_MAX_HW_QUEUES=4", imitating("mi300x")), FAN_OUT);
    assert!(few[0] < 3.5 * LINK, "{few:?}");
    assert!(site.read("r.json").contains("with GPU_MAX_HW_QUEUES=4, the streams of fan-outs"));

    let references = "'peer_copy/scenario=reference/pattern=one_to_all' \
                      'scatter/scenario=reference/transport=direct' --sizes 4KiB";
    rates(&site, &imitating("mi300x"), references);
    assert!(!site.read("r.json").contains("GPU_MAX_HW_QUEUES") && !site.read("r.json").contains("revision"));
}

#[test]
fn a_baseline_from_before_a_fix_does_not_judge_the_case() {
    let site = Site::new();
    site.run(&format!("hiplab run {FAN_OUT} $SIM --runs 3 --out head.json")).assert_exit_code(0);
    site.run(&format!("STANDIN_SLOW=0-1:0.5 hiplab run {FAN_OUT} $SIM --runs 3 --out base.json"))
        .assert_exit_code(0);
    site.edit("base.json", "base.json", |json| {
        json["cases"][0]["case"]["work"]["revision"] = serde_json::Value::Null
    });
    let compared = site.run("hiplab compare base.json head.json --format json").assert_exit_code(4).json();
    assert_eq!(compared["cases"][0]["verdict"], "not_comparable");
}
