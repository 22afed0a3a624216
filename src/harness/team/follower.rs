//! One rank's side: it starts workers when told to, and relays between them and the leader.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::channel;

use anyhow::{Result, bail};

use super::RankLost;
use super::connection::{Connection, RankCommand, RankEvent, RankInfo};
use crate::harness::child::ChildProcess;
use crate::harness::runner::Halt;
use crate::harness::{Lab, Setup};
use crate::system::{self, Launch};

pub fn follow(connection: Connection, setup: Setup, launch: &Launch) -> Result<()> {
    // A command to stop must cancel whatever the commands before it are waiting for.
    let (stops_pending, (sender, commands)) = (Arc::new(AtomicUsize::new(0)), channel());
    let stops_received = Arc::clone(&stops_pending);
    connection.listen(move |command: Result<RankCommand, String>| {
        if matches!(command, Ok(RankCommand::Stop | RankCommand::Dismiss(_)) | Err(_)) {
            stops_received.fetch_add(1, SeqCst);
        }
        let _ = sender.send(command);
    })?;
    let is_cancelled = || stops_pending.load(SeqCst) > 0;

    let lab = Lab::open(setup);
    let rank_info = lab.as_ref().map_err(|error| format!("{error:#}")).map(|lab| {
        let (hardware, machine) = (lab.hardware().clone(), lab.machine());
        Box::new(RankInfo {
            local_rank: launch.local_rank,
            hardware,
            machine,
            environment: lab.environment(),
        })
    });
    connection.send(&RankEvent::Introduced(rank_info));
    let relay = |worker: &mut Result<ChildProcess, Halt>| {
        let worker = worker.as_mut().map_err(|halt| halt.clone());
        match worker.and_then(|worker| worker.receive(&|| is_cancelled() || system::interrupted())) {
            Err(Halt::Interrupted) if is_cancelled() => {}
            answer => connection.send(&RankEvent::Answered(answer)),
        }
    };
    let mut worker = Err(Halt::out_of_turn());
    for command in commands {
        match (command, &lab) {
            (Ok(RankCommand::Lock(gpu)), _) => {
                system::lock_gpus(
                    &[gpu],
                    &mut |text| connection.send(&RankEvent::Note(text.to_owned())),
                    &is_cancelled,
                );
                connection.send(&RankEvent::Locked);
            }
            (Ok(RankCommand::Start(plan, sampling)), Ok(lab)) => {
                worker = lab.setup.start_worker(*plan, sampling);
                relay(&mut worker);
            }
            (Ok(RankCommand::Pass(request)), _) => {
                worker.iter_mut().for_each(|worker| worker.request(&request));
                relay(&mut worker);
            }
            (Ok(RankCommand::Stop), _) => {
                worker = Err(Halt::out_of_turn());
                stops_pending.fetch_sub(1, SeqCst);
                connection.send(&RankEvent::Stopped);
            }
            (Ok(RankCommand::Dismiss(None)), _) => break,
            (Ok(RankCommand::Dismiss(Some(why))), _) => bail!(RankLost(why)),
            (Err(why), _) => bail!(RankLost(format!("rank 0 on {} is gone: {why}", connection.host))),
            (Ok(RankCommand::Start(..)), Err(_)) => {}
        }
    }
    Ok(())
}
