//! Runnable programs built on actors. The library only tests the code in the manual.

#[cfg(doctest)]
mod manual;
