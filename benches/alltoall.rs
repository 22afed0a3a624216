//! `cargo bench --bench alltoall`

fn main() -> std::process::ExitCode {
    hiplab::bench(Some("alltoall"))
}
