//! The time and the memory of one command of the product.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::product::Product;

pub struct Bench<'a> {
    pub product: &'a Product,
    pub directory: PathBuf,
}

impl Bench<'_> {
    /// The cells of a row: the best time of three, the most memory, and the size of any page.html.
    pub fn measure(&self, arguments: &str, expected_exit: i32) -> Result<String> {
        let (page, mut seconds, mut kibibytes) = (self.directory.join("page.html"), f64::MAX, 0);
        let _ = std::fs::remove_file(&page);
        for _ in 0..3 {
            let mut command = self.product.command();
            command
                .args(arguments.split(' '))
                .current_dir(&self.directory)
                .stdout(Stdio::null())
                .stderr(Stdio::null());
            let (began, child, mut status) = (Instant::now(), command.spawn()?.id(), 0);
            // SAFETY: all zeros is a valid `rusage`; the call fills it, and reaps our own child.
            let usage = unsafe {
                let mut usage: libc::rusage = std::mem::zeroed();
                libc::wait4(child as libc::pid_t, &mut status, 0, &mut usage);
                usage
            };
            ensure!(
                libc::WIFEXITED(status) && libc::WEXITSTATUS(status) == expected_exit,
                "`hiplab {arguments}` did not exit {expected_exit}"
            );
            (seconds, kibibytes) =
                (seconds.min(began.elapsed().as_secs_f64()), kibibytes.max(usage.ru_maxrss));
        }
        let size = page.metadata().map_or(String::new(), |page| format!("{:.2} MB", page.len() as f64 / 1e6));
        Ok(format!("{seconds:.2} s | {:.0} MB | {size}", kibibytes as f64 * 1024.0 / 1e6))
    }

    pub fn row(&self, title: &str, arguments: &str, expected_exit: i32) -> Result<()> {
        println!("| {title} | {} |", self.measure(arguments, expected_exit)?);
        Ok(())
    }
}
