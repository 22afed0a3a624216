//! `cargo bench --bench overlap`

fn main() -> std::process::ExitCode {
    hiplab::bench(Some("overlap"))
}
