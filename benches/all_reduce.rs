//! `cargo bench --bench all_reduce`

fn main() -> std::process::ExitCode {
    hiplab::bench(Some("all_reduce"))
}
