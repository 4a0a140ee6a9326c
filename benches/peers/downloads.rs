//! One object from nginx, to nowhere. Only aria2c, which cannot stream, writes a file.

use crate::{
    Client, SERVER_CORE, compare,
    gets::write_object,
    is_wanted,
    nginx::{Site, free_ports},
};

pub fn run(seconds: usize) {
    let (site, [port]) = (Site::new(), free_ports());
    let _nginx = site.nginx(&SERVER_CORE, &format!("access_log off; server {{ listen 127.0.0.1:{port}; location /capped {{ limit_rate 20000000; }} }}"));
    for (work, name, size) in [
        ("cat, 20 MB/s a connection", "capped", seconds * (64 << 20)),
        ("cat, uncapped", "free", seconds * (512 << 20)),
    ] {
        if is_wanted(work) {
            write_object(&site, &format!("www/{name}"), size);
            let aria = format!(
                "aria2c -q -x16 -s16 -k1M --file-allocation=none --allow-overwrite -d {}",
                site.path("").display()
            );
            let client = |line| {
                Client::moving(&format!("{line} http://127.0.0.1:{port}/{name}"), size as f64 / 1e9)
            };
            compare(work, "GB", &["objload cat -q", "htcat", "curl -sf", &aria].map(client));
        }
    }
}
