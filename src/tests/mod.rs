//! Tests that span the layers: verdicts with their text, and simulations on recorded runs.

mod simulation;
mod verdicts;
