//! From the bytes of an HTTP exchange to the variables that rules read.
