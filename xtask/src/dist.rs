//! The release archive: the binary, its shell completions and the manual.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result};

use crate::product::{Product, output, repository};

pub fn run(product: &Product) -> Result<()> {
    let version = output(product.command().arg("--version"))?;
    let name =
        format!("{}-{}-{}", version.trim().replace(' ', "-"), std::env::consts::ARCH, std::env::consts::OS);
    let scratch = tempfile::tempdir()?;
    let root = scratch.path().join(&name);
    fs::create_dir_all(root.join("completions"))?;
    output(Command::new("strip").arg("-o").arg(root.join("hiplab")).arg(&product.0))?;
    output(
        Command::new("cp")
            .current_dir(repository())
            .args(["-R", "README.md", "CHANGELOG.md", "ARCHITECTURE.md", "LICENSE", "docs"])
            .arg(&root),
    )?;
    for (shell, file) in [("bash", "hiplab.bash"), ("zsh", "_hiplab"), ("fish", "hiplab.fish")] {
        fs::write(
            root.join("completions").join(file),
            output(product.command().args(["completions", shell]))?,
        )?;
    }

    let directory =
        product.0.ancestors().nth(2).context("the binary is in no target directory")?.join("dist");
    let archive = format!("{name}.tar.gz");
    fs::create_dir_all(&directory)?;
    let mut tar = Command::new("tar");
    output(
        tar.args(["--owner=0", "--group=0", "--sort=name", "-czf"])
            .arg(directory.join(&archive))
            .arg("-C")
            .arg(scratch.path())
            .arg(&name),
    )?;
    fs::write(
        directory.join(format!("{archive}.sha256")),
        output(Command::new("sha256sum").current_dir(&directory).arg(&archive))?,
    )?;
    println!("{}", directory.join(archive).display());
    Ok(())
}
