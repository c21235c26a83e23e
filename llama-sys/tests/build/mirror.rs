//! Upstream's source is downloaded from the mirror that Cargo is set to.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::{fs, thread};

use flate2::write::GzEncoder;
use sha2::{Digest, Sha256};

use crate::{files, pin::Pin, source};

fn archive() -> Vec<u8> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Default::default()));
    let manifest = "[package]\nname = \"pinned\"\nversion = \"1.0.0\"\n";
    for (name, text) in [("Cargo.toml", manifest), ("src/lib.rs", "")] {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        header.set_mode(0o644);
        let path = format!("pinned-1.0.0/{name}");
        archive
            .append_data(&mut header, path, text.as_bytes())
            .unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

/// Starts a sparse registry that has one crate, and returns its address.
fn serve(archive: Vec<u8>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let config = format!(r#"{{"dl":"{address}/files"}}"#);
    let checksum = hex::encode(Sha256::digest(&archive));
    let entry = format!(
        r#"{{"name":"pinned","vers":"1.0.0","deps":[],"features":{{}},"cksum":"{checksum}"}}"#
    );
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let (status, body) = match head.first().and_then(|line| line.split(' ').nth(1)) {
                Some("/config.json") => (200, config.as_bytes()),
                Some("/pi/nn/pinned") => (200, entry.as_bytes()),
                Some("/files/pinned/1.0.0/download") => (200, &archive[..]),
                _ => (404, &[][..]),
            };
            let head = format!(
                "HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
                body.len()
            );
            _ = stream.write_all(&[head.as_bytes(), body].concat());
        }
    });
    address
}

#[test]
fn the_mirror_of_a_user_or_of_a_project_is_used() {
    let settings = format!(
        "source.crates-io.replace-with = 'mirror'\nsource.mirror.registry = 'sparse+{}/'\nhttp.proxy = ''\n",
        serve(archive())
    );
    let pin = Pin {
        crate_name: "pinned".into(),
        crate_version: "1.0.0".into(),
        sha256: String::new(),
        llama_version: String::new(),
        llama_build: String::new(),
        ggml_version: String::new(),
    };
    for place in ["home", "project/.cargo"] {
        let root = tempfile::tempdir().unwrap();
        let build = root.path().join("project/target");
        fs::create_dir_all(&build).unwrap();
        files::write(&root.path().join(place).join("config.toml"), &settings).unwrap();
        let found = source::download(&pin, &root.path().join("home"), &build).unwrap();
        assert_eq!(fs::read(found).unwrap(), archive(), "{place}");
    }
}
