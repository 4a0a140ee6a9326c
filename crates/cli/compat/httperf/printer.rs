//! `--print-request` and `--print-reply`.

use std::io::{IsTerminal, Write};

use objload_core::Outcome;
use objload_patterns::sessions::Tap;
use objload_report::units::plain;

use super::Options;

pub struct Printer {
    request: Option<String>,
    reply: Option<String>,
}

impl Printer {
    pub fn asked_for(options: &Options) -> Option<Self> {
        let (request, reply) = (options.print_request.clone(), options.print_reply.clone());
        (request.is_some() || reply.is_some()).then_some(Self { request, reply })
    }
}

impl Tap for Printer {
    fn request(&self, number: u64, head: &[u8], body: &[u8]) {
        if let Some(what) = &self.request {
            dump(
                'S',
                number,
                what,
                [head, body],
                &format!("header {} content {}", head.len(), body.len()),
            );
        }
    }

    fn reply(&self, number: u64, head: &[u8], body: &[u8], outcome: &Outcome) {
        if let Some(what) = &self.reply {
            let Outcome { head_bytes, body_bytes, trailer_bytes, .. } = outcome;
            dump(
                'R',
                number,
                what,
                [head, body],
                &format!("header {head_bytes} content {body_bytes} footer {trailer_bytes}"),
            );
        }
    }
}

/// A pipe gets the bytes as they are, and a terminal gets nothing that it would obey.
fn dump(side: char, number: u64, what: &str, [head, body]: [&[u8]; 2], summary: &str) {
    let (mut out, mut stdout) = (Vec::new(), std::io::stdout().lock());
    let terminal = stdout.is_terminal();
    for (kind, bytes, _) in [('H', head, "body"), ('B', body, "header")]
        .into_iter()
        .filter(|(.., unless)| what != *unless)
    {
        for line in bytes.split_inclusive(|&byte| byte == b'\n') {
            out.extend(format!("{side}{kind}{number}:").bytes());
            match terminal {
                true => out.extend(plain(&String::from_utf8_lossy(line.trim_ascii_end())).bytes()),
                false => out.extend(line.strip_suffix(b"\n").unwrap_or(line)),
            }
            out.push(b'\n');
        }
    }
    out.extend(format!("{side}S{number}: {summary}\n").bytes());
    let _ = stdout.write_all(&out);
}
