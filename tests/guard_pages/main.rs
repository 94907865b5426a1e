//! No CPU kernel touches a byte before or after its buffers. One that does ends the test with a segmentation fault.
#![cfg(unix)]

#[path = "../common/mod.rs"]
mod common;
mod compound;
mod elementwise;
mod fenced;
