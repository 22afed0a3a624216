//! How the ranks find rank 0. It writes a contact file to the shared directory, with its addresses and a
//! password that only the job's user can read.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tempfile::TempPath;

use super::RankLost;
use super::connection::{Connection, RankCommand};
use crate::model::digest;
use crate::system::{self, Launch};

/// The time-out of one attempt to connect, and of reading one handshake.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize)]
struct ContactInfo {
    host: String,
    addresses: Vec<Ipv4Addr>,
    port: u16,
    password: String,
}

#[derive(Serialize, Deserialize)]
struct Handshake {
    password: String,
    rank: usize,
    host: String,
}

#[derive(Clone)]
pub struct Rendezvous {
    contact_file: PathBuf,
    launch: Launch,
    timeout: Duration,
}

/// Rank 0's listening socket. Dropping it removes the contact file.
pub struct Acceptor<'a> {
    rendezvous: &'a Rendezvous,
    listener: TcpListener,
    password: String,
    _contact_file: TempPath,
}

/// Reads one line of JSON without buffering, so that nothing after the line is taken from the stream.
fn read_line<T: DeserializeOwned>(stream: &TcpStream, timeout: Duration) -> io::Result<T> {
    stream.set_read_timeout(Some(timeout))?;
    let (mut line, mut byte, mut stream) = (Vec::new(), [0], stream);
    while byte != *b"\n" && line.len() < 1024 {
        stream.read_exact(&mut byte)?;
        line.extend(byte);
    }
    Ok(serde_json::from_slice(&line)?)
}

fn write_line(mut stream: &TcpStream, message: &impl Serialize) -> io::Result<()> {
    stream.write_all((serde_json::to_string(message)? + "\n").as_bytes())
}

impl Rendezvous {
    pub fn new(directory: &Path, launch: &Launch, timeout: Duration) -> Self {
        let contact_file = directory.join(format!(".hiplab-job-{}", digest(&launch.job, 16)));
        Self { contact_file, launch: launch.clone(), timeout }
    }

    fn directory(&self) -> &Path {
        self.contact_file.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }

    pub fn open(&self) -> Result<Acceptor<'_>> {
        let is_local = self.launch.is_on_one_node;
        let listener =
            TcpListener::bind((if is_local { Ipv4Addr::LOCALHOST } else { Ipv4Addr::UNSPECIFIED }, 0))
                .context("cannot listen for the other ranks")?;
        listener.set_nonblocking(true)?;
        let mut random = [0; 32];
        std::fs::File::open("/dev/urandom")?.read_exact(&mut random)?;
        let contact = ContactInfo {
            host: system::host_name(),
            addresses: if is_local { Vec::new() } else { system::own_addresses() },
            port: listener.local_addr()?.port(),
            password: digest(random, 64),
        };
        let write_contact = || -> Result<()> {
            std::fs::create_dir_all(self.directory())?;
            let file = tempfile::NamedTempFile::new_in(self.directory())?;
            serde_json::to_writer(&file, &contact)?;
            Ok(file.persist(&self.contact_file)?.sync_all()?)
        };
        write_contact().with_context(|| format!("cannot write {}", self.contact_file.display()))?;
        Ok(Acceptor {
            rendezvous: self,
            listener,
            password: contact.password,
            _contact_file: TempPath::try_from_path(&self.contact_file)?,
        })
    }

    /// Connects to rank 0. The contact file may be a stale one of an earlier job, so it is read again for
    /// each attempt.
    pub fn connect(&self) -> Result<Connection> {
        let (began, mut why) = (Instant::now(), String::new());
        while began.elapsed() < self.timeout && !system::interrupted() {
            // Opening the directory makes an NFS client look at it afresh.
            let _ = std::fs::read_dir(self.directory());
            let contact = std::fs::read(&self.contact_file)
                .ok()
                .and_then(|text| serde_json::from_slice::<ContactInfo>(&text).ok());
            why = match contact.map(|contact| (self.handshake(&contact), contact)) {
                Some((Some(stream), contact)) => {
                    return Ok(Connection::new(stream, contact.host, self.timeout)?);
                }
                Some((None, contact)) => format!("{} does not answer on port {}", contact.host, contact.port),
                None => {
                    format!("it left nothing in {}, which all nodes must share", self.directory().display())
                }
            };
            std::thread::sleep(Duration::from_millis(50));
        }
        bail!(RankLost(format!("rank 0 never arrived within {:.0?}: {why}", self.timeout)))
    }

    fn handshake(&self, contact: &ContactInfo) -> Option<TcpStream> {
        let host = system::host_name();
        let places = if contact.host == host {
            vec![Ipv4Addr::LOCALHOST.to_string()]
        } else {
            [contact.host.clone()]
                .into_iter()
                .chain(contact.addresses.iter().map(Ipv4Addr::to_string))
                .collect()
        };
        let handshake = Handshake { password: contact.password.clone(), rank: self.launch.rank, host };
        let mut addresses =
            places.iter().flat_map(|place| (place.as_str(), contact.port).to_socket_addrs()).flatten();
        addresses.find_map(|address| {
            let stream = TcpStream::connect_timeout(&address, ATTEMPT_TIMEOUT).ok()?;
            write_line(&stream, &handshake).ok()?;
            read_line::<bool>(&stream, self.timeout).ok().map(|_| stream)
        })
    }
}

impl Acceptor<'_> {
    /// Waits for all ranks, and returns a connection to each in rank order.
    pub fn accept_all(self) -> Result<Vec<Connection>> {
        let Rendezvous { launch, timeout, .. } = self.rendezvous;
        let (began, mut connections) = (Instant::now(), BTreeMap::new());
        while connections.len() < launch.ranks && began.elapsed() < *timeout && !system::interrupted() {
            let Ok((stream, _)) = self.listener.accept() else {
                std::thread::sleep(Duration::from_millis(10));
                continue;
            };
            if let Ok(Handshake { password, rank, host }) = read_line(&stream, ATTEMPT_TIMEOUT)
                && password == self.password
                && rank < launch.ranks
                && write_line(&stream, &true).is_ok()
            {
                connections.insert(rank, Connection::new(stream, host, *timeout)?);
            }
        }
        let absent = (0..launch.ranks)
            .filter(|rank| !connections.contains_key(rank))
            .map(|rank| format!("rank {rank}"));
        let absent = absent.collect::<Vec<_>>().join(", ");
        if absent.is_empty() {
            return Ok(connections.into_values().collect());
        }
        let why = format!(
            "{absent} never arrived within {timeout:.0?}; all nodes must share {}, and reach {} by TCP",
            self.rendezvous.directory().display(),
            system::host_name()
        );
        connections.values().for_each(|connection| connection.send(&RankCommand::Dismiss(Some(why.clone()))));
        bail!(RankLost(why))
    }
}
