//! One worker on each rank, paced as if they were one.

use std::rc::Rc;

use super::connection::{RankCommand, RankEvent};
use super::{RankLost, Team};
use crate::harness::protocol::{Reply, Request, RunPlan, WorkerEvent};
use crate::harness::runner::{Halt, Runner};
use crate::model::{Failure, FailureKind, MetricName, Rank, Sampling};
use crate::system;

pub struct RankWorkers(Rc<Team>);

/// Where one rank stands in the current request.
enum Progress {
    Working,
    /// The rank is waiting in an all-gather, to which it has contributed these bytes.
    Gathering(Vec<u8>),
    Skipped(String),
    Done(Reply),
}

impl RankWorkers {
    pub fn start(team: Rc<Team>, plan: &RunPlan, sampling: Option<Sampling>) -> Self {
        for (rank, connection) in team.connections.iter().enumerate() {
            connection.send(&RankCommand::Start(
                Box::new(RunPlan { rank: Some(Rank(rank)), ..plan.clone() }),
                sampling,
            ));
        }
        Self(team)
    }

    /// Waits until no rank is working. A rank's failure is returned at once, since the others may be stuck
    /// because of it.
    fn wait_for_all(&self, ranks: &mut [Progress]) -> Result<(), Halt> {
        while ranks.iter().any(|rank| matches!(rank, Progress::Working)) {
            if system::interrupted() {
                return Err(Halt::Interrupted);
            }
            let lost = |lost: RankLost| Halt::RankLost(Failure::new(FailureKind::Crashed, lost.to_string()));
            let Some((rank, RankEvent::Answered(answer))) = self.0.next().map_err(lost)? else { continue };
            let progress = answer.and_then(|event| match event {
                WorkerEvent::Done(reply) => Ok(Progress::Done(reply)),
                WorkerEvent::Gather(own) => Ok(Progress::Gathering(own)),
                WorkerEvent::Fault(fault) => Err(fault.into()),
                _ => Err(Halt::out_of_turn()),
            });
            ranks[rank] = match progress {
                Err(Halt::Skipped(why) | Halt::NoRoom(why)) => Progress::Skipped(why),
                Err(Halt::Failed(Failure { kind, message })) => {
                    return Err(Halt::Failed(Failure::new(
                        kind,
                        format!("{}: {message}", self.0.name(rank)),
                    )));
                }
                progress => progress?,
            };
        }
        Ok(())
    }
}

impl Runner for RankWorkers {
    fn send(&mut self, request: &Request) {
        // A CPU's number means nothing to another rank.
        let request = match *request {
            Request::Sample { batches, needs_warming, .. } => {
                Request::Sample { batches, cpu: None, needs_warming }
            }
            _ => request.clone(),
        };
        self.0.connections.iter().for_each(|connection| connection.send(&RankCommand::Pass(request.clone())));
    }

    fn receive(&mut self) -> Result<Reply, Halt> {
        let mut ranks: Vec<_> = self.0.connections.iter().map(|_| Progress::Working).collect();
        loop {
            self.wait_for_all(&mut ranks)?;
            let (mut shares, mut replies, mut skip) = (Vec::new(), Vec::new(), None);
            for rank in &ranks {
                match rank {
                    Progress::Gathering(own) => shares.push(own.clone()),
                    Progress::Done(reply) => replies.push(reply.clone()),
                    Progress::Skipped(why) => skip = skip.or(Some(why.clone())),
                    Progress::Working => {}
                }
            }
            if shares.is_empty() {
                return match skip {
                    Some(why) => Err(Halt::Skipped(why)),
                    None => replies.into_iter().reduce(worst).ok_or_else(Halt::out_of_turn),
                };
            }
            let all = Some(shares).filter(|shares| shares.len() == ranks.len());
            let answer = all.ok_or_else(|| skip.unwrap_or_else(|| "another rank stopped".into()));
            let answer = RankCommand::Pass(Request::Gathered(answer));
            for (rank, connection) in ranks.iter_mut().zip(&self.0.connections) {
                if matches!(rank, Progress::Gathering(_)) {
                    *rank = Progress::Working;
                    connection.send(&answer);
                }
            }
        }
    }
}

/// Combines the replies of two ranks. A collective's time is that of its slowest rank, and a metric is that
/// of its worst. Any other reply is rank 0's.
fn worst(first: Reply, second: Reply) -> Reply {
    match (&first, &second) {
        (Reply::Sampled(a, _), Reply::Sampled(b, _)) if b.total.0 > a.total.0 => second,
        (Reply::Released(a), Reply::Released(b)) => {
            let larger = |(name, value): (&MetricName, &f64)| {
                (name.clone(), b.get(name).map_or(*value, |other| value.max(*other)))
            };
            Reply::Released(a.iter().map(larger).collect())
        }
        _ => first,
    }
}

/// Waits until these workers have all left their GPUs, so that the next ones do not start before.
impl Drop for RankWorkers {
    fn drop(&mut self) {
        self.0.connections.iter().for_each(|connection| connection.send(&RankCommand::Stop));
        let mut running = self.0.connections.len();
        while running > 0 && !system::interrupted() {
            let Ok(event) = self.0.next() else { return };
            running -= usize::from(matches!(event, Some((_, RankEvent::Stopped))));
        }
    }
}
