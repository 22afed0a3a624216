//! The ways in which device work can end badly.

pub type Result<T> = std::result::Result<T, Fault>;

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, thiserror::Error)]
pub enum Fault {
    /// This machine cannot run the case: it lacks a feature, say.
    #[error("{0}")]
    Unsupported(String),
    /// Too little memory is free.
    #[error("{0}")]
    NoRoom(String),
    /// The data is not what it should be.
    #[error("{0}")]
    Corrupt(String),
    /// The collective library turned a call down, as it does for a setting that it cannot meet.
    #[error("{0}")]
    Refused(String),
    /// A call failed.
    #[error("{0}")]
    Device(String),
}
