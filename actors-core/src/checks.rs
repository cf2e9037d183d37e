//! Compile-time checks that generated code makes on a user's types.
