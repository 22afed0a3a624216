//! A launched job in which each process is one rank.
//!
//! Every process relays between its own worker and rank 0, which leads: it alone holds the plan,
//! paces the workers, and writes the recording. They meet through a shared directory
//! and then talk over TCP, since a network file system can hide a new file for many seconds.

mod connection;
mod follower;
mod rank_workers;
mod rendezvous;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use connection::{Connection, RankCommand, RankEvent, RankInfo};
pub(super) use rank_workers::RankWorkers;
use rendezvous::Rendezvous;

use super::{Lab, Observer, Setup};
use crate::model::{MAX_RANKS, Machine, Recording, Seat, Warning};
use crate::system::{self, Launch};

/// A rank died, or never arrived. The message names it.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct RankLost(String);

/// The leader's view of the job.
pub struct Team {
    connections: Vec<Connection>,
    members: Vec<RankInfo>,
    events: Receiver<(usize, Result<RankEvent, String>)>,
    lost: RefCell<Option<RankLost>>,
    own_relay: Option<JoinHandle<Result<()>>>,
}

/// Joins the job. Rank 0 gets a lab that spans the job. Every other rank serves rank 0 within this call, and
/// gets `None` when the job is done.
pub fn join(setup: Setup, launch: &Launch, directory: &Path) -> Result<Option<Lab>> {
    ensure!(launch.ranks <= MAX_RANKS, "{} ranks were launched, and {MAX_RANKS} is the most", launch.ranks);
    let rendezvous = Rendezvous::new(directory, launch, setup.timeout);
    if launch.rank != 0 {
        return follower::follow(rendezvous.connect()?, setup, launch).map(|()| None);
    }
    let acceptor = rendezvous.open()?;
    let (own_setup, own_launch, own_rendezvous) = (setup.clone(), launch.clone(), rendezvous.clone());
    let own_relay =
        std::thread::spawn(move || follower::follow(own_rendezvous.connect()?, own_setup, &own_launch));
    let connections = acceptor.accept_all()?;
    let (sender, events) = channel();
    for (rank, connection) in connections.iter().enumerate() {
        let sender = sender.clone();
        connection.listen(move |message| drop(sender.send((rank, message))))?;
    }
    let mut team = Team {
        connections,
        members: Vec::new(),
        events,
        lost: RefCell::new(None),
        own_relay: Some(own_relay),
    };
    team.members = team.receive_rank_infos()?;
    let mut lab = Lab::open(setup)?;
    lab.team = Some(std::rc::Rc::new(team));
    Ok(Some(lab))
}

impl Team {
    fn receive_rank_infos(&self) -> Result<Vec<RankInfo>> {
        let mut members = BTreeMap::new();
        while members.len() < self.connections.len() {
            match self.next()? {
                Some((rank, RankEvent::Introduced(Ok(member)))) => drop(members.insert(rank, *member)),
                Some((rank, RankEvent::Introduced(Err(why)))) => {
                    bail!(self.mark_lost(format!("{} cannot measure: {why}", self.name(rank))))
                }
                _ => ensure!(!system::interrupted(), "interrupted"),
            }
        }
        for (&rank, member) in &members {
            if let Some(difference) = member.hardware.difference(&members[&0].hardware) {
                bail!("{} has other hardware than rank 0 ({difference})", self.name(rank));
            }
        }
        Ok(members.into_values().collect())
    }

    /// A rank as messages name it: "rank 3 on node7".
    fn name(&self, rank: usize) -> String {
        format!("rank {rank} on {}", self.connections[rank].host)
    }

    fn mark_lost(&self, why: String) -> RankLost {
        self.lost.borrow_mut().get_or_insert(RankLost(why)).clone()
    }

    pub fn lost(&self) -> Option<RankLost> {
        self.lost.borrow().clone()
    }

    /// The next event from any rank, or `None` after a short wait.
    fn next(&self) -> Result<Option<(usize, RankEvent)>, RankLost> {
        self.lost().map_or(Ok(()), Err)?;
        match self.events.recv_timeout(Duration::from_millis(100)) {
            Ok((rank, Ok(event))) => Ok(Some((rank, event))),
            Ok((rank, Err(why))) => Err(self.mark_lost(format!("{} is gone: {why}", self.name(rank)))),
            Err(RecvTimeoutError::Timeout | RecvTimeoutError::Disconnected) => Ok(None),
        }
    }

    /// The node and local rank of each rank. Nodes are numbered in the order of their first ranks.
    pub fn seats(&self) -> Vec<Seat> {
        let hosts = self.hosts();
        let seat = |(connection, member): (&Connection, &RankInfo)| Seat {
            node: hosts.iter().position(|host| *host == connection.host).unwrap_or(0),
            local_rank: member.local_rank,
        };
        self.connections.iter().zip(&self.members).map(seat).collect()
    }

    fn hosts(&self) -> Vec<&str> {
        let mut hosts = Vec::new();
        for connection in &self.connections {
            hosts.extend((!hosts.contains(&connection.host.as_str())).then_some(connection.host.as_str()));
        }
        hosts
    }

    /// Each GPU is locked once, by the first rank that sees it, in one order over the whole job.
    pub(super) fn lock_gpus(&self, observer: &mut dyn Observer) -> Result<(), RankLost> {
        let ranks = self.members.iter().enumerate().rev();
        let gpus = ranks.flat_map(|(rank, member)| {
            member.environment.gpus.iter().map(move |gpu| (&gpu.uuid, (rank, gpu)))
        });
        for (rank, gpu) in gpus.collect::<BTreeMap<_, _>>().into_values() {
            self.connections[rank].send(&RankCommand::Lock(gpu.clone()));
            while !system::interrupted() {
                match self.next()? {
                    Some((_, RankEvent::Locked)) => break,
                    Some((rank, RankEvent::Note(text))) => {
                        observer.note(&format!("{}: {text}", self.name(rank)))
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// Makes rank 0's recording one of the whole job, whose machine is all its nodes together.
    pub(super) fn describe(&self, recording: &mut Recording) {
        let machines: std::collections::BTreeSet<_> =
            self.members.iter().map(|member| member.machine.id.as_str()).collect();
        let name = match &self.hosts()[..] {
            [first, others @ ..] if others.len() > 3 => format!("{first} and {} more nodes", others.len()),
            hosts => hosts.join(" + "),
        };
        if machines.len() > 1 {
            recording.machine = Machine::new(&machines.into_iter().collect::<Vec<_>>().join(","), name);
        }
        let environment = &mut recording.environment;
        let (own, mut warnings) = (environment.entries(), Vec::new());
        for (connection, member) in self
            .connections
            .iter()
            .zip(&self.members)
            .filter(|(connection, _)| connection.host != self.connections[0].host)
        {
            let theirs = member.environment.entries();
            let software =
                member.environment.libraries.iter().map(|library| library.name.as_str()).chain(["driver"]);
            let unlike = software.filter(|name| own.get(*name) != theirs.get(*name)).map(|name| {
                Warning::new(format!("its {name} is not rank 0's"), "install the same on every node")
            });
            for Warning { cause, remedy } in unlike.chain(member.environment.warnings.clone()) {
                let warning = Warning::new(format!("on {}, {cause}", connection.host), remedy);
                warnings.extend((!warnings.contains(&warning)).then_some(warning));
            }
        }
        environment.warnings.extend(warnings);
    }
}

/// A launcher ends the whole job when one process fails, so the other ranks are dismissed only once the
/// leader has written what it has.
impl Drop for Team {
    fn drop(&mut self) {
        let why = self.lost().map(|lost| lost.0);
        self.connections.iter().for_each(|connection| connection.send(&RankCommand::Dismiss(why.clone())));
        if !system::interrupted() && why.is_none() {
            let _ = self.own_relay.take().map(JoinHandle::join);
        }
    }
}
