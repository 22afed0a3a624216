//! The process that runs Criterion, whose `iter_custom` asks the parent for each sample.

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Duration;

use criterion::{BenchmarkId, Criterion, SamplingMode, Throughput};

use super::{Answer, Benchmark, Question};
use crate::harness::worker::Parent;
use crate::model::{CaseId, Sampling};

/// Criterion cuts each part of a directory name at this length.
const DIRECTORY_NAME_LIMIT: usize = 64;

pub fn serve(parent: &Parent, sampling: Sampling) -> ! {
    let mut criterion = Criterion::default()
        .sample_size(sampling.samples)
        .warm_up_time(Duration::from_secs_f64(sampling.warm_up_seconds))
        .measurement_time(Duration::from_secs_f64(sampling.measurement_seconds))
        .nresamples(1001)
        .configure_from_args();
    loop {
        let benchmark = parent.receive();
        // Criterion's closure cannot fail, so a case that is abandoned leaves it by unwinding.
        let _ = catch_unwind(AssertUnwindSafe(|| drive(&mut criterion, &benchmark, parent)));
        let _ = std::io::stdout().flush();
        parent.send(&Question::Done);
    }
}

/// Criterion is told the time of one operation for each iteration, so that it shows what we record.
fn drive(criterion: &mut Criterion, benchmark: &Benchmark, parent: &Parent) {
    let (group, function, parameter) = three_parts(&benchmark.id);
    let mut group = criterion.benchmark_group(group);
    group.sampling_mode(SamplingMode::Flat);
    if let Some(bytes) = benchmark.bytes {
        group.throughput(Throughput::BytesDecimal(bytes.0));
    }
    let id = if function.is_empty() {
        BenchmarkId::from_parameter(parameter)
    } else {
        BenchmarkId::new(function, parameter)
    };
    group.bench_function(id, |bencher| {
        bencher.iter_custom(|batches| {
            parent.send(&Question::TimeOf { batches });
            match parent.receive() {
                // With a time of zero, Criterion would silently drop the case.
                Answer::Time(time) => Duration::from_nanos((time.0 as u64).max(1)),
                // Unlike a panic, this does not run the panic hook.
                Answer::Abandon => resume_unwind(Box::new(())),
            }
        });
    });
}

/// Splits an id into Criterion's group, function and parameter, each short enough that two cases
/// never share a directory. Joined by slashes they are the id again.
fn three_parts(id: &CaseId) -> (&str, &str, &str) {
    fn cut(text: &str) -> (&str, &str) {
        let mut slashes = text.match_indices('/').map(|(at, _)| at);
        let first_fitting = slashes.find(|at| text.len() - at - 1 <= DIRECTORY_NAME_LIMIT);
        first_fitting.or(text.rfind('/')).map_or((text, ""), |at| (&text[..at], &text[at + 1..]))
    }
    let (rest, parameter) = cut(id.as_str());
    let (group, function) = cut(rest);
    (group, function, parameter)
}

#[cfg(test)]
mod tests {
    use super::super::tests::LONG;
    use super::*;

    #[test]
    fn a_long_id_keeps_a_directory_of_its_own() {
        let id = CaseId::new(LONG);
        let (group, function, parameter) = three_parts(&id);
        assert_eq!([group, function, parameter].join("/"), LONG);
        assert!(
            [group, function, parameter].iter().all(|part| part.len() <= DIRECTORY_NAME_LIMIT),
            "{group}"
        );
    }
}
