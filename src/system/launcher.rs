//! This process's place in a job of Open MPI, MPICH, Flux, Slurm or HPE's PALS.
//!
//! The variables are those of Open MPI's "Environment variables set for MPI applications", of
//! flux-environment(7), and of the "Output environment variables" in srun(1) and sbatch(1).

use rustix::process::getppid;

use super::descendants::parent_of;

/// The names of the variables that a launcher sets for each process.
struct Launcher {
    name: &'static str,
    rank: &'static str,
    /// The variables for the number of ranks. The first that is set counts.
    ranks: &'static [&'static str],
    local_rank: &'static str,
    spread: Spread,
    job: &'static [&'static str],
}

/// The variable that shows whether a job has one node.
enum Spread {
    Nodes(&'static str),
    RanksOnThisNode(&'static str),
}

const MPICH: &str = "MPICH";
const SLURM: &str = "Slurm";

/// The first launcher whose variables are set counts. An `mpirun` passes on the variables of the allocation
/// that it runs in, and Slurm and Flux set those of PALS for Cray's MPI.
const LAUNCHERS: [Launcher; 5] = [
    Launcher {
        name: "Open MPI",
        rank: "OMPI_COMM_WORLD_RANK",
        ranks: &["OMPI_COMM_WORLD_SIZE"],
        local_rank: "OMPI_COMM_WORLD_LOCAL_RANK",
        spread: Spread::RanksOnThisNode("OMPI_COMM_WORLD_LOCAL_SIZE"),
        job: &["PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "SLURM_JOB_ID"],
    },
    Launcher {
        name: MPICH,
        rank: "PMI_RANK",
        ranks: &["PMI_SIZE"],
        local_rank: "MPI_LOCALRANKID",
        spread: Spread::RanksOnThisNode("MPI_LOCALNRANKS"),
        job: &["SLURM_JOB_ID", "PBS_JOBID"],
    },
    Launcher {
        name: "Flux",
        rank: "FLUX_TASK_RANK",
        ranks: &["FLUX_JOB_SIZE"],
        local_rank: "FLUX_TASK_LOCAL_ID",
        spread: Spread::Nodes("FLUX_JOB_NNODES"),
        job: &["FLUX_JOB_ID"],
    },
    Launcher {
        name: SLURM,
        rank: "SLURM_PROCID",
        ranks: &["SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"],
        local_rank: "SLURM_LOCALID",
        spread: Spread::Nodes("SLURM_STEP_NUM_NODES"),
        job: &["SLURM_JOB_ID", "SLURM_STEP_ID"],
    },
    Launcher {
        name: "PALS",
        rank: "PALS_RANKID",
        ranks: &["PMI_SIZE"],
        local_rank: "PALS_LOCAL_RANKID",
        spread: Spread::RanksOnThisNode("PALS_LOCAL_SIZE"),
        job: &["PALS_APID"],
    },
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    pub launcher: &'static str,
    pub rank: usize,
    pub ranks: usize,
    /// The rank among the job's processes on this node.
    pub local_rank: usize,
    /// Whether every process is known to be on this node.
    pub is_on_one_node: bool,
    /// An id that is the same in all processes of the job, and different in other jobs.
    pub job: String,
}

impl Launch {
    pub fn current() -> Option<Self> {
        let mut launch = Self::read(|name| std::env::var(name).ok())?;
        if launch.launcher == MPICH {
            launch.job.extend(address_of_mpiexec());
        }
        Some(launch)
    }

    /// Advice for when [`Self::current`] finds no job, although a launcher did start this process.
    pub fn remedy() -> Option<&'static str> {
        let remedies = [
            ("PALS_RANKID", "under PALS, set PMI_SIZE to the number of processes"),
            ("MPI_LOCALRANKID", "start MPICH's mpiexec without -pmi-port"),
        ];
        remedies.into_iter().find_map(|(name, remedy)| std::env::var_os(name).map(|_| remedy))
    }

    fn read(variable: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let number = |name: &str| variable(name)?.trim().parse::<usize>().ok();
        let is_set = |name: &str| variable(name).is_some();
        let is_ruled_out = |launcher: &Launcher| match launcher.name {
            // Other launchers set PMI_RANK too.
            MPICH => !is_set(launcher.local_rank),
            // A batch script has rank 0 and the job's number of tasks, though it is only one process.
            SLURM => {
                let is_step = is_set("SLURM_STEP_NUM_TASKS") || is_set("SLURM_STEP_ID");
                number(launcher.rank) == Some(0) && !is_step && is_set("SLURM_JOB_ID")
            }
            _ => false,
        };
        LAUNCHERS.iter().filter(|launcher| !is_ruled_out(launcher)).find_map(|launcher| {
            let ranks = launcher.ranks.iter().find_map(|name| number(name))?;
            Some(Self {
                launcher: launcher.name,
                rank: number(launcher.rank)?,
                ranks,
                local_rank: number(launcher.local_rank).unwrap_or(0),
                is_on_one_node: match launcher.spread {
                    Spread::Nodes(name) => number(name) == Some(1),
                    Spread::RanksOnThisNode(name) => number(name) == Some(ranks),
                },
                job: launcher.job.iter().filter_map(|name| variable(name)).collect::<Vec<_>>().join("."),
            })
        })
    }
}

/// No variable names a job of MPICH. But on each node its processes descend from a proxy, whose
/// command line says where that job's `mpiexec` listens.
fn address_of_mpiexec() -> Option<String> {
    std::iter::successors(getppid(), |&process| parent_of(process)).find_map(|process| {
        let command = std::fs::read_to_string(format!("/proc/{}/cmdline", process.as_raw_nonzero())).ok()?;
        command.split('\0').skip_while(|&word| word != "--control-port").nth(1).map(str::to_owned)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn launch(variables: &str) -> Option<Launch> {
        Launch::read(|name| {
            variables.split(' ').find_map(|pair| Some(pair.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
        })
    }

    fn place(variables: &str) -> Option<(usize, usize, usize, String)> {
        launch(variables).map(|launch| (launch.rank, launch.ranks, launch.local_rank, launch.job))
    }

    #[test]
    fn each_launcher_is_told_from_the_variables_that_it_passes_on() {
        let pmi = "PMI_RANK=3 PMI_SIZE=4";
        let pals = format!("{pmi} PALS_RANKID=3 PALS_LOCAL_RANKID=1 PALS_APID=a");
        let step = "SLURM_JOB_ID=7 SLURM_STEP_ID=2";
        // MPICH starts its proxies with srun, one on each node.
        let proxy = format!("{step} SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2 SLURM_LOCALID=0");
        let flux = "FLUX_TASK_RANK=3 FLUX_JOB_SIZE=4 FLUX_TASK_LOCAL_ID=1 FLUX_JOB_ID=f2 FLUX_JOB_NNODES=1";
        let jobs = [
            (format!("{pmi} MPI_LOCALRANKID=1 MPI_LOCALNRANKS=2 {proxy}"), "MPICH", "7", false),
            (format!("{pmi} MPI_LOCALRANKID=1 MPI_LOCALNRANKS=4"), "MPICH", "", true),
            (format!("{pals} {flux}"), "Flux", "f2", true),
            (format!("{pals} {step} SLURM_PROCID=3 SLURM_NTASKS=4 SLURM_LOCALID=1"), "Slurm", "7.2", false),
            (format!("{pals} PALS_LOCAL_SIZE=2"), "PALS", "a", false),
        ];
        for (variables, launcher, job, is_on_one_node) in jobs {
            let want = Launch { launcher, rank: 3, ranks: 4, local_rank: 1, is_on_one_node, job: job.into() };
            assert_eq!(launch(&variables), Some(want));
        }
        assert_eq!(launch("PALS_RANKID=3 PALS_LOCAL_RANKID=1 PALS_LOCAL_SIZE=2 PALS_PMI=pmix"), None);
    }

    #[test]
    fn a_batch_script_is_no_launch_but_its_steps_are() {
        let script = "SLURM_JOB_ID=7 SLURM_NTASKS=16 SLURM_PROCID=0 SLURM_LOCALID=0";
        assert_eq!(place(script), None);
        let step = format!("SLURM_PROCID=9 SLURM_LOCALID=1 SLURM_STEP_ID=2 SLURM_STEP_NUM_TASKS=12 {script}");
        assert_eq!(place(&step), Some((9, 12, 1, "7.2".into())));
        let mpirun = format!(
            "OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=4 OMPI_COMM_WORLD_LOCAL_RANK=1 PMIX_NAMESPACE=x {step}"
        );
        assert_eq!(place(&mpirun), Some((3, 4, 1, "x.7".into())));
        assert_eq!(place("HOME=/"), None);
    }
}
