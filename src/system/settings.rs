//! The environment variables that steer GPU libraries. Nothing else of the environment is kept.

use std::collections::BTreeMap;

use super::secrets::{is_harmless, names_a_secret};
use crate::model::{Environment, Warning};

const PREFIXES: [&str; 12] = [
    "HSA_",
    "HIP_",
    "ROC_",
    "ROCR_",
    "GPU_",
    "AMD_",
    "DEBUG_CLR_",
    "NCCL_",
    "RCCL_",
    "MSCCL_",
    "MSCCLPP_",
    "CUDA_",
];

/// The variables on the allow-list, without any that may be a secret.
pub fn recorded_settings(variables: impl IntoIterator<Item = (String, String)>) -> BTreeMap<String, String> {
    variables.into_iter().filter(|(name, value)| is_allowed(name) && is_harmless(name, value)).collect()
}

fn is_allowed(name: &str) -> bool {
    PREFIXES.iter().chain(&Environment::TRANSPORT_PREFIXES).any(|prefix| name.starts_with(prefix))
}

/// The settings that are not recorded only because of how their values look, as a URL does.
/// They are this process's, with `given` on top.
pub fn withheld_settings(given: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    let mut all: BTreeMap<_, _> = own_variables().filter(|(name, _)| is_allowed(name)).collect();
    all.extend(given.clone());
    all.retain(|name, value| !is_harmless(name, value) && !names_a_secret(name));
    all
}

/// This process's environment variables, without any that are not valid Unicode.
pub fn own_variables() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
}

/// Variables that the user set for one side of a comparison, which are worth showing whatever
/// their names. A secret shows only that it was set.
pub fn given_settings(variables: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    let shown = |(name, value): (&String, &String)| {
        (name.clone(), if is_harmless(name, value) { value } else { Environment::HIDDEN }.to_owned())
    };
    variables.iter().map(shown).collect()
}

/// Warnings about settings that serialise the GPU's work.
pub fn setting_warnings(settings: &BTreeMap<String, String>) -> Vec<Warning> {
    let serialises = |name: &str| name.ends_with("_LAUNCH_BLOCKING") || name.starts_with("AMD_SERIALIZE_");
    let on = settings.iter().filter(|(name, value)| serialises(name) && !matches!(value.trim(), "" | "0"));
    on.map(|(name, value)| {
        Warning::new(format!("{name}={value} makes every call wait"), "unset it to measure")
    })
    .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_harmless_settings_of_gpu_libraries_are_recorded() {
        let variables = [("HOME", "/home/someone"), ("NCCL_ALGO", "Ring"), ("NCCL_AUTH_TOKEN", "abc")];
        let recorded = recorded_settings(variables.map(|(name, value)| (name.to_owned(), value.to_owned())));
        assert_eq!(recorded, [("NCCL_ALGO".to_owned(), "Ring".to_owned())].into());
    }
}
