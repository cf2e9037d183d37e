//! The handshake's decoders, for `fuzz/`.

use super::handshake::{greeting, read_greeting, read_reply, refusal, welcome};

/// The body of a greeting, or of a reply.
pub fn handshake(body: &[u8]) {
    match read_greeting(body, "shöp") {
        Ok((version, hello)) => {
            assert_eq!(read_greeting(&greeting("shöp", hello), "shöp").unwrap().1, hello);
            assert_eq!(read_reply(&welcome(version)), Ok(version));
        }
        Err(reason) => {
            let reply = refusal(&reason);
            assert!(reply.len() <= 1024 && read_reply(&reply).is_err());
        }
    }
    if let Err(reason) = read_reply(body) {
        assert!(!reason.contains(char::is_control), "it goes into a log");
    }
}
