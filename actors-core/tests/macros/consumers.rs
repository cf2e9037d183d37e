//! Other crates that declare actors, built by bare `rustc`: no Cargo variables and no Tokio.

use serde_json::Value;
use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

/// The library as its users build it. Only Cargo knows which file in the target folder that is.
static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let arguments = ["build", "--offline", "--package=actors-core", "--message-format=json"];
    let report = run(Command::new(env!("CARGO")).args(arguments));
    (report.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()))
        .filter(|message| message["target"]["name"] == "actors_core")
        .find_map(|message| message["filenames"][0].as_str().map(PathBuf::from))
        .expect("Cargo names the library that it built")
});

fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Runs `tool` on a file of `consumers/` whose one dependency is `library`, known as `alias`.
fn build(tool: &str, source: &str, (alias, library): (&str, &Path), options: &[&str]) -> PathBuf {
    let folder = format!("consumers/{tool}-{source}{}", options.len());
    let output = Path::new(env!("CARGO_TARGET_TMPDIR")).join(folder);
    let mut command = Command::new(tool);
    for (name, _) in env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("CARGO"))
    {
        command.env_remove(name);
    }
    run(command
        .arg(format!("tests/macros/consumers/{source}.rs"))
        .args(["--edition=2024", "--crate-type=lib", "--deny=warnings"])
        .arg(format!("--extern={alias}={}", library.display()))
        .arg(format!("-Ldependency={}", LIBRARY.with_file_name("deps").display()))
        .arg(format!("--out-dir={}", output.display()))
        .args(options));
    output
}

#[test]
fn a_renamed_dependency_needs_only_the_crate_option() {
    build("rustc", "renamed", ("troupe", &LIBRARY), &[]);
}

#[test]
fn a_re_export_needs_only_the_crate_option() {
    let facade = build("rustc", "facade", ("actors_core", &LIBRARY), &[]).join("libfacade.rlib");
    build("rustc", "behind_facade", ("facade", &facade), &[]);
}

#[test]
fn a_strict_crate_has_no_warnings_and_documents_its_handle_with_a_feature_on_or_off() {
    for (options, has_extra) in [(&[][..], false), (&[r#"--cfg=feature="extra""#][..], true)] {
        build("rustc", "strict", ("actors_core", &LIBRARY), options);
        let docs = build("rustdoc", "strict", ("actors_core", &LIBRARY), options);
        let page = fs::read_to_string(docs.join("strict/struct.ShelfHandle.html")).unwrap();
        assert!(page.contains("Puts a book on the shelf."));
        assert!(page.contains("Counts the books."));
        assert_eq!(page.contains("Lends a rare book."), has_extra);
        assert_eq!(page.contains("method.lend"), has_extra);
        assert!(!page.contains("method.dust"));
    }
}

#[test]
fn generated_code_passes_every_lint_that_the_users_own_does() {
    for source in ["linted", "allowed"] {
        for tool in ["clippy-driver", "rustdoc"] {
            build(tool, source, ("actors_core", &LIBRARY), &[]);
        }
    }
}

#[test]
fn an_actor_that_shadows_another_is_documented_with_its_own_handle() {
    build("rustc", "shadowing", ("actors_core", &LIBRARY), &[]);
    let private = ["--document-private-items", "--allow=rustdoc::broken_intra_doc_links"];
    for options in [&[][..], &private] {
        let docs = build("rustdoc", "shadowing", ("actors_core", &LIBRARY), options);
        let page = fs::read_to_string(docs.join("shadowing/v2/struct.WorkerHandle.html")).unwrap();
        assert!(page.contains("method.young") && !page.contains("method.old"));
    }
}
