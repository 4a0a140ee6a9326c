//! Programs that were written against released versions. They must keep compiling and
//! passing, so when one breaks, change the libraries and not the program.

#![allow(deprecated)]

mod saved;
mod v0_1_0;
