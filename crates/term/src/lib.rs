//! Transcripts, keys and screens for meanwhile.
