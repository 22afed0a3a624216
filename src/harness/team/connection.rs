//! One connection between the leader and a rank: JSON lines, and an empty line as a heartbeat.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::harness::protocol::{Request, RunPlan, WorkerEvent};
use crate::harness::runner::Halt;
use crate::model::{Environment, Gpu, Hardware, Machine, Sampling};

const HEARTBEAT: Duration = Duration::from_millis(500);
const LONGEST_LINE: u64 = 64 << 20;

/// A message from the leader to a rank.
#[derive(Serialize, Deserialize)]
pub enum RankCommand {
    Lock(Gpu),
    /// Start a worker. This and each request are answered by one [`RankEvent::Answered`].
    Start(Box<RunPlan>, Option<Sampling>),
    /// Pass this request on to the worker.
    Pass(Request),
    /// End the worker, whatever it is doing. This is answered by [`RankEvent::Stopped`].
    Stop,
    /// The job is over. If a rank was lost, this holds the reason.
    Dismiss(Option<String>),
}

/// A message from a rank to the leader.
#[derive(Serialize, Deserialize)]
pub enum RankEvent {
    Introduced(Result<Box<RankInfo>, String>),
    Note(String),
    Locked,
    Answered(Result<WorkerEvent, Halt>),
    Stopped,
}

#[derive(Serialize, Deserialize)]
pub struct RankInfo {
    pub local_rank: usize,
    pub hardware: Hardware,
    pub machine: Machine,
    pub environment: Environment,
}

pub struct Connection {
    /// The host name of the other end.
    pub host: String,
    stream: Arc<Mutex<TcpStream>>,
    timeout: Duration,
}

fn write(stream: &Mutex<TcpStream>, line: &str) -> io::Result<()> {
    stream.lock().unwrap_or_else(PoisonError::into_inner).write_all(line.as_bytes())
}

impl Connection {
    /// A node that loses power does not close its connections, so an end that is silent for `timeout` counts
    /// as gone.
    pub fn new(stream: TcpStream, host: String, timeout: Duration) -> io::Result<Self> {
        let timeout = timeout.max(10 * HEARTBEAT);
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(timeout))?;
        stream.set_write_timeout(Some(timeout))?;
        let stream = Arc::new(Mutex::new(stream));
        let beating = Arc::downgrade(&stream);
        std::thread::spawn(move || {
            while beating.upgrade().is_some_and(|stream| write(&stream, "\n").is_ok()) {
                std::thread::sleep(HEARTBEAT);
            }
        });
        Ok(Self { host, stream, timeout })
    }

    /// A failure to send is ignored. [`Self::listen`] reports a broken connection.
    pub fn send(&self, message: &impl Serialize) {
        let line = serde_json::to_string(message).expect("messages have only string keys");
        let _ = write(&self.stream, &(line + "\n"));
    }

    /// Calls `on_message` on another thread with each message, and finally with the reason why no more will
    /// come.
    pub fn listen<T: DeserializeOwned>(
        &self,
        mut on_message: impl FnMut(Result<T, String>) + Send + 'static,
    ) -> io::Result<()> {
        let stream = self.stream.lock().unwrap_or_else(PoisonError::into_inner).try_clone()?;
        let (mut reader, timeout) = (BufReader::new(stream), self.timeout);
        std::thread::spawn(move || {
            let why = loop {
                let mut line = String::new();
                match reader.by_ref().take(LONGEST_LINE).read_line(&mut line) {
                    Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
                        break format!("it has been silent for {timeout:.0?}");
                    }
                    Ok(0) | Err(_) => break "its process has ended".to_owned(),
                    Ok(1) => {}
                    Ok(_) => match serde_json::from_str(&line) {
                        Ok(message) => on_message(Ok(message)),
                        Err(_) => break "its message cannot be read; is it the same hiplab?".to_owned(),
                    },
                }
            };
            on_message(Err(why));
        });
        Ok(())
    }
}
