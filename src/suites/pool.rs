//! Allocations that outlive their case. A scan has hundreds of cases, and pinning or first touching
//! their memory would take longer than measuring them.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::backend::{Allocation, Memory, Result, Runtime};
use crate::model::Bytes;

#[derive(Clone, Default)]
pub struct Pool(Arc<Mutex<Vec<Allocation>>>);

impl Pool {
    fn spares(&self) -> MutexGuard<'_, Vec<Allocation>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The smallest spare allocation that is large enough, or else a new one.
    pub fn lease(&self, runtime: Runtime, memory: Memory, bytes: Bytes) -> Result<Lease> {
        let mut spares = self.spares();
        let fitting =
            (0..spares.len()).filter(|&at| spares[at].memory() == memory && spares[at].bytes() >= bytes);
        let allocation = match fitting.min_by_key(|&at| spares[at].bytes()) {
            Some(at) => spares.swap_remove(at),
            None => Allocation::new(runtime, memory, bytes)?,
        };
        Ok(Lease { allocation: Some(allocation), pool: Some(self.clone()) })
    }
}

/// An allocation that goes back to its pool when it is dropped, if it has one.
pub struct Lease {
    /// Present until the lease ends.
    allocation: Option<Allocation>,
    pool: Option<Pool>,
}

impl Lease {
    /// Like dropping, but a failure to free it is reported.
    pub fn end(mut self) -> Result<()> {
        self.allocation.take_if(|_| self.pool.is_none()).map_or(Ok(()), Allocation::free)
    }
}

impl From<Allocation> for Lease {
    fn from(allocation: Allocation) -> Self {
        Self { allocation: Some(allocation), pool: None }
    }
}

impl Deref for Lease {
    type Target = Allocation;

    fn deref(&self) -> &Allocation {
        self.allocation.as_ref().expect("the lease has not ended")
    }
}

impl DerefMut for Lease {
    fn deref_mut(&mut self) -> &mut Allocation {
        self.allocation.as_mut().expect("the lease has not ended")
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(pool) = &self.pool {
            pool.spares().extend(self.allocation.take());
        }
    }
}
