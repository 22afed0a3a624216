//! `cargo bench --bench runtime`

fn main() -> std::process::ExitCode {
    hiplab::bench(Some("runtime"))
}
