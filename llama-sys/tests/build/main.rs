//! Tests of the build script, which Cargo cannot test in place.

#[allow(dead_code, reason = "the tests use a part of each module")]
#[path = "../../build"]
mod script {
    #[path = "metal/embed.rs"]
    pub mod embed;
    pub mod files;
    pub mod patches;
    pub mod pin;
    pub mod plan;
    pub mod source;
    pub mod symbols;
    pub mod target;
    pub mod toolchain;
}
use script::*;

mod messages;
mod metal_shaders;
mod mirror;
mod platforms;
mod renaming;
