//! `ab --sweep`: the default against every combination of some settings.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Result, bail, ensure};

use super::ab::Ab;
use super::console::{Progress, say};
use super::exit::Exit;
use super::flags::Places;
use super::variants::Side;
use crate::compare::sweep::{Combination, Sweep};
use crate::compare::{NoiseModel, Options};
use crate::harness::{Lab, Measurement, Method, Setup};
use crate::model::{IdFilter, Selection, count};
use crate::system;
use crate::workflow::{self, Budget, CommandPair, CommandVariant, Pairs, Role, Schedule, SweepExperiment};

/// Each combination costs as much as a whole `ab`.
const MOST_COMBINATIONS: usize = 64;

/// A variable, and the values to try.
struct SweptVariable {
    name: String,
    values: Vec<String>,
}

/// clap would repeat a refused argument, which may hold a secret, so this is read afterwards.
fn variable(text: &str) -> Result<SweptVariable> {
    let Some((name, values)) = text.split_once('=').filter(|(name, _)| !name.trim().is_empty()) else {
        bail!("write --sweep as NAME=A,B,C");
    };
    let (name, mut seen) = (name.trim().to_owned(), HashSet::new());
    let values = values.split(',').map(str::trim).filter(|&value| seen.insert(value));
    let values: Vec<_> = values.map(str::to_owned).collect();
    ensure!(
        values.iter().all(|value| !value.is_empty()),
        "--sweep {name} has an empty value; the default is always measured, and needs none"
    );
    for value in &values {
        let given = BTreeMap::from([(name.clone(), value.clone())]);
        ensure!(
            system::given_settings(&given) == given,
            "--sweep {name} looks like a secret, and the result would have to name its values"
        );
    }
    Ok(SweptVariable { name, values })
}

fn combinations(variables: &[SweptVariable]) -> Result<Vec<Combination>> {
    let mut all = vec![Vec::<(String, String)>::new()];
    for SweptVariable { name, values } in variables {
        ensure!(
            all[0].iter().all(|(earlier, _)| earlier != name),
            "--sweep gives {name} twice; list all its values once, as {name}=A,B,C"
        );
        ensure!(
            all.len() * values.len() <= MOST_COMBINATIONS,
            "--sweep makes over {MOST_COMBINATIONS} combinations, which is the most; sweep fewer values at a time"
        );
        let with =
            |earlier: &Vec<_>, value: &String| [&earlier[..], &[(name.clone(), value.clone())]].concat();
        all = all.iter().flat_map(|earlier| values.iter().map(move |value| with(earlier, value))).collect();
    }
    Ok(all.into_iter().map(Combination).collect())
}

impl Ab {
    pub(super) fn run_sweep(&self, places: &Places) -> Result<Exit> {
        self.verdict.claim_outputs(&[], places)?;
        self.verdict.expect_sweep_format()?;
        self.validate_run_counts()?;
        let options = self.verdict.options(places, NoiseModel::Interleaved)?;
        let variables: Vec<_> = self.sweep.iter().map(|text| variable(text)).collect::<Result<_>>()?;
        let combinations = combinations(&variables)?;
        ensure!(
            self.flags.out_file().is_none(),
            "a sweep writes two recordings for each combination, so --out must be a directory/"
        );
        self.flags.expect_room(places).and_then(|()| self.verdict.expect_room(places))?;
        for SweptVariable { name, .. } in
            variables.iter().filter(|variable| std::env::var_os(&variable.name).is_some())
        {
            say(&format!("note: {name} is set here, so the default is measured with that value"));
        }
        let [default, _] = self.variants.sides()?;
        let side = |Combination(settings): &Combination| Side {
            role: Role::Head,
            variables: settings.iter().cloned().collect(),
            lib_dir: None,
            command: None,
            checkout: None,
        };

        if let Some(line) = &default.command {
            let swept_pair = |combination: Combination| {
                let named =
                    |side, name| self.command(side, line).map(|command| CommandVariant { name, ..command });
                let swept = side(&combination);
                let mut commands =
                    [named(&default, "the default".into())?, named(&swept, combination.to_string())?];
                commands[1].setup.skips_refusals = true;
                Ok((combination, CommandPair::new(commands, self.flags.seed().into())))
            };
            let swept_pairs = combinations.into_iter().map(swept_pair).collect::<Result<_>>()?;
            workflow::lock_gpus_for_commands(&[&self.setup(&default)], &mut Progress::new())?;
            return self.measure_sweep(swept_pairs, &options, places);
        }
        let default_lab = self.flags.target.open()?;
        self.flags.target.ensure_gpu(&default_lab)?;
        let method = self.flags.lockstep_method(&default_lab, self.swept_cases(&default_lab, &variables));
        // Controls serve stored baselines only.
        let method = Method { has_controls: false, ..method };
        // A bad selection is refused before a lab is opened for each combination.
        default_lab.plan(&method.selection)?;
        let open = |combination| {
            let lab = Lab::open(Setup { skips_refusals: true, ..self.setup(&side(combination)) })?;
            ensure!(
                lab.machine() == default_lab.machine(),
                "{combination} sees other GPUs than the default; `fleet` compares GPUs"
            );
            Ok(lab)
        };
        let labs: Vec<_> = combinations.iter().map(open).collect::<Result<_>>()?;
        let swept_pair = |(combination, lab)| {
            Ok((combination, Measurement::new([&default_lab, lab], method.clone(), &mut Progress::new())?))
        };
        let swept_pairs = combinations.into_iter().zip(&labs).map(swept_pair).collect::<Result<_>>()?;
        self.measure_sweep(swept_pairs, &options, places)
    }

    /// The collective library's settings can change only its own cases.
    fn swept_cases(&self, lab: &Lab, variables: &[SweptVariable]) -> Selection {
        let all = self.flags.cases.selection(&self.globs);
        let is_the_librarys = |variable: &SweptVariable| {
            variable.name.starts_with("NCCL_") || variable.name.starts_with("RCCL_")
        };
        let ccl_only =
            Selection { filter: IdFilter::try_from("/transport=ccl/".to_owned()).ok(), ..all.clone() };
        let cases = |selection| lab.plan(selection).map_or(0, |cases| cases.len());
        match cases(&ccl_only) {
            _ if !variables.iter().all(is_the_librarys) => all,
            0 => {
                say("note: these are settings of the collective library, which none of these cases uses");
                all
            }
            some if some == cases(&all) => all,
            _ => {
                say("note: these are settings of the collective library, so only transport=ccl is measured");
                ccl_only
            }
        }
    }

    fn measure_sweep<P: Pairs>(
        &self,
        swept_pairs: Vec<(Combination, P)>,
        options: &Options,
        places: &Places,
    ) -> Result<Exit> {
        let pairs = self.flags.runs().min(self.max_runs.unwrap_or(usize::MAX));
        say(&format!(
            "sweeping {}, each in up to {} with the default",
            count(swept_pairs.len(), "combination"),
            count(pairs, "pair")
        ));
        let schedule = Schedule::fixed(pairs).within(self.budget.map_or(Budget::Unlimited, Budget::Given));
        let mut experiment = SweepExperiment::new(swept_pairs, options, self.flags.runs.is_none());
        let candidates = experiment.run(&schedule, &mut Progress::new())?;
        // The default's recording is written last, so that no swept setting is taken for the latest
        // recording.
        let mut kept = 0;
        for recording in experiment.recordings().flat_map(|[default, swept]| [swept, default]) {
            self.flags.keep(&recording, places)?;
            kept += 1;
        }
        say(&format!("{} in {}", count(kept, "recording"), self.flags.directory(places).display()));
        self.verdict.deliver_sweep(&Sweep::new(&candidates, options), places)
    }
}
