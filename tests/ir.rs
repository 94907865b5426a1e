//! The integer IR: its JSON, its plans on every device, and what they refuse.

mod common;

mod ir {
    mod comparisons;
    mod fusion;
    mod json;
    mod memory;
    mod model;
    mod programs;
    mod recorder;
    mod refusals;
}
