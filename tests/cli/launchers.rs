//! Under `mpirun` and `srun`: a recording for each node, or a rank in each process.

use crate::support::{Site, each, needs_program, wait_until};

const MPIRUN: &str = "mpirun --oversubscribe --bind-to none";

/// Runs four stand-in nodes, of which the third has `trouble` in its environment.
fn four_nodes(site: &Site, trouble: &str) {
    let run = "hiplab run '*pattern=pair/engine=api*clock=device*' '*/device=*' $SIM --sizes 4KiB --runs 3 --out day/";
    site.write("node.sh", format!("export STANDIN_NODE=$OMPI_COMM_WORLD_RANK\n[ $STANDIN_NODE = 2 ] && export {trouble}\n{run} --machine node$STANDIN_NODE"));
    site.run(&format!("rm -rf day; {MPIRUN} -np 4 sh node.sh # $SIM")).assert_exit_code(0);
    assert_eq!(site.files("day/*").len(), 4);
}

#[test]
fn four_nodes_give_four_recordings_and_fleet_names_the_trouble() {
    if !needs_program("mpirun") {
        return;
    }
    let site = Site::new();
    let troubles = [
        ("STANDIN_SLOW=2-5:2", "node2: the link GPU 2 → GPU 5"),
        ("STANDIN_SLOW=h-6:2", "node2: the host link of GPU 6"),
        ("STANDIN_DEVICES=7", "node2: lost 1 GPU"),
        ("STANDIN_NO_LINK=1-4", "node2: other hardware: link 1 → 4"),
        ("STANDIN_DEVICES=0", "node2: The node's whole job"),
        (
            "STANDIN_FAULT=short@4096",
            "node2: Peer copies from GPU 0 to GPU 1, device clock, 4 KiB, and 71 more cases",
        ),
    ];
    for (trouble, start) in troubles {
        four_nodes(&site, trouble);
        let result = site.run("hiplab fleet day --format json").assert_exit_code(1).json();
        assert!(
            matches!(each(&result["findings"], "summary")[..], [only] if only.starts_with(start)),
            "{}",
            result["findings"]
        );
    }
}

#[test]
fn a_narrow_binding_is_recorded_and_warned_about() {
    if !needs_program("taskset")
        || !crate::support::needs("two CPUs", std::thread::available_parallelism().unwrap().get() > 1)
    {
        return;
    }
    let site = Site::new();
    let first_cpu = "$(taskset -cp $$ | sed 's/.*: //; s/[-,].*//')";
    let step = "SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2";
    site.run(&format!("{step} taskset -c {first_cpu} hiplab run '*timing=ready*' $SIM --runs 1 --out day/"))
        .assert_exit_code(0)
        .assert_output_contains("bound to 1 of");
    assert_eq!(
        site.json(site.files("day/*")[0].to_str().unwrap())["environment"]["system"]["launcher"],
        "Slurm"
    );
    site.run(&format!("{step} hiplab run $SIM --out one.json"))
        .assert_exit_code(2)
        .assert_output_contains("would all write that one file");
}

#[test]
fn processes_run_every_collective_as_ranks_and_write_one_recording() {
    for (program, launcher) in [("mpirun", MPIRUN), ("mpiexec.hydra", "mpiexec.hydra")] {
        if !needs_program(program) {
            continue;
        }
        let site = Site::new();
        let flags = "--across-ranks $SIM --sizes 4KiB --runs 1 --out job/ --mode round_robin --num-devices 2";
        site.run(&format!("{launcher} -np 3 hiplab run {flags}"))
            .assert_exit_code(0)
            .assert_output_contains("48 measured, 0 skipped, 0 failed")
            .assert_output_contains("[0,1,0]");
        assert_eq!(site.files("job/*").len(), 1);
    }
}

#[test]
fn two_jobs_of_mpich_share_a_directory_and_keep_their_own_ranks() {
    if !needs_program("mpiexec.hydra") {
        return;
    }
    let site = Site::new();
    let run = "hiplab run 'reduce_scatter/scenario=reference' --across-ranks $SIM --sizes 4KiB --runs 1";
    // The first job's rank 0 waits for its rank 1 for as long as the second job runs.
    let late = "[ $PMI_RANK = 0 ] || until [ -e second.json ]; do sleep 0.1; done";
    site.write("first.sh", format!("{late}\nSTANDIN_NODE=1 {run} --out first.json --timeout 10m"));
    let first = site.start("mpiexec.hydra -n 2 sh first.sh # $SIM");
    wait_until("the first job waits", || site.files(".hiplab-job-*").len() == 1);
    site.run(&format!("mpiexec.hydra -n 3 {run} --out second.json"))
        .assert_exit_code(0)
        .assert_output_contains("3 processes");
    first
        .finish()
        .assert_exit_code(0)
        .assert_output_contains("2 processes")
        .assert_output_contains("1 measured, 0 skipped, 0 failed");
    assert_eq!(site.json("first.json")["environment"]["system"]["launcher"], "MPICH");
}

#[test]
fn each_process_of_mpich_records_its_node() {
    if !needs_program("mpiexec.hydra") {
        return;
    }
    let site = Site::new();
    let run = "hiplab run '*timing=ready*' $SIM --runs 1";
    site.write("node.sh", format!("STANDIN_NODE=$PMI_RANK {run} --machine node$PMI_RANK --out $1"));
    site.run("mpiexec.hydra -n 2 sh node.sh day/ # $SIM")
        .assert_exit_code(0)
        .assert_output_contains("node0: ")
        .assert_output_contains("node1: ");
    assert_eq!(site.files("day/*").len(), 2);
    site.run("mpiexec.hydra -n 2 sh node.sh one.json # $SIM")
        .assert_exit_code(2)
        .assert_output_contains("would all write that one file");
}

#[test]
fn a_launcher_that_gives_no_size_gets_a_remedy() {
    for (variables, remedy) in
        [("PALS_RANKID=1", "set PMI_SIZE"), ("PMI_ID=1 MPI_LOCALRANKID=1", "-pmi-port")]
    {
        let (site, run) = (Site::new(), format!("{variables} hiplab run '*timing=ready*' $SIM --runs 1"));
        site.run(&run)
            .assert_exit_code(0)
            .assert_output_contains("as if alone")
            .assert_output_contains(remedy);
        site.run(&format!("{run} --across-ranks")).assert_exit_code(2).assert_output_contains(remedy);
    }
}

/// One of two tasks, as `srun` would start it.
fn rank(rank: usize, variables: &str, flags: &str) -> String {
    let step = format!(
        "SLURM_JOB_ID=1 SLURM_STEP_ID=0 SLURM_STEP_NUM_NODES=1 SLURM_STEP_NUM_TASKS=2 SLURM_PROCID={rank} SLURM_LOCALID={rank}"
    );
    format!(
        "{step} {variables} exec hiplab run 'reduce_scatter/scenario=reference' --across-ranks $SIM --runs 2 --out job.json {flags}"
    )
}

#[test]
fn one_ranks_wrong_data_fails_the_case_and_all_agree_on_a_skip() {
    let site = Site::new();
    let job = |variables: &str, flags: &str| {
        let second = site.start(&rank(1, variables, flags));
        let first = site.run(&rank(0, "", flags));
        second.finish().assert_exit_code(0);
        first
    };
    job("STANDIN_FAULT=last_rank@4096", "--sizes 4KiB,8KiB")
        .assert_exit_code(3)
        .assert_output_contains("corrupt: rank 1")
        .assert_output_contains("1 measured, 0 skipped, 1 failed");
    job("STANDIN_OLD_RCCL=1", "'*op=register' --sizes 4KiB")
        .assert_exit_code(0)
        .assert_output_contains("RCCL 2.27.0 gave a null symmetric window")
        .assert_output_contains("1 measured, 2 skipped");
}

#[test]
fn a_rank_that_never_arrives_is_named() {
    for (present, absent) in [(0, 1), (1, 0)] {
        Site::new()
            .run(&rank(present, "", "--timeout 3s"))
            .assert_exit_code(3)
            .assert_output_contains(&format!("rank {absent} never arrived"));
    }
    Site::new()
        .run("hiplab run --across-ranks")
        .assert_exit_code(2)
        .assert_output_contains("needs Open MPI's mpirun or Slurm's srun");
}

#[test]
fn a_rank_that_dies_ends_the_other_and_is_named() {
    for victim in 0..2 {
        let site = Site::new();
        let mut ranks = (0..2)
            .map(|own| site.start(&rank(own, "STANDIN_FAULT=hang@4096", "--sizes 8KiB --timeout 1h")))
            .collect::<Vec<_>>();
        // The third is the sampler.
        wait_until("both measure", || site.files(".state/gpu-*").len() == 8 && site.workers() == 3);
        ranks.remove(victim).kill();
        ranks
            .remove(0)
            .finish()
            .assert_exit_code(3)
            .assert_output_contains(&format!("error: rank {victim} on "))
            .assert_output_contains("is gone");
        wait_until("every worker ends", || site.workers() == 0);
    }
}

#[test]
fn a_rank_that_waits_for_a_gpu_ends_with_its_job() {
    let site = Site::new();
    let holder = site.start(
        "STANDIN_NODE=1 STANDIN_FAULT=hang@4096 exec hiplab run '*self*' $SIM --sizes 4KiB --timeout 1h",
    );
    wait_until("the GPUs are taken", || site.files(".state/gpu-*").len() == 8);
    let [leader, waiter] =
        [0, 1].map(|own| site.start(&rank(own, &format!("STANDIN_NODE={own}"), &format!("2> log{own}"))));
    wait_until("rank 1 waits", || {
        site.path("log0").exists() && site.read("log0").contains("waiting for another")
    });
    leader.kill();
    waiter.finish().assert_exit_code(3);
    holder.kill();
}
