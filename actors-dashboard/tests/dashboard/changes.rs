//! Who may change a grain.

use actors_dashboard::Dashboard;

use crate::rig::*;

const JSON: (&str, &str) = ("content-type", "application/json");

fn delete(key: &str) -> String {
    format!(r#"{{"type": "note", "key": "{key}", "action": "delete"}}"#)
}

#[test]
fn it_is_read_only_by_default() {
    let program = Program::start(|silo| Dashboard::new().admin(silo.admin()).show_contents());
    program.write("a", "text");
    assert_eq!(program.send("change", &[JSON], Some(&delete("a"))).0, 403);
    assert_eq!(program.read("a"), "text");
}

#[test]
fn a_change_from_another_origin_is_refused_and_one_from_its_own_is_logged() {
    let program = Program::with_everything_on();
    let others = [
        (403, [JSON, ("origin", "https://other.example")]),
        (403, [JSON, ("origin", "null")]),
        (403, [JSON, ("origin", "http://127.0.0.1:1")]),
        (403, [JSON, ("sec-fetch-site", "same-site")]),
        (403, [JSON, ("sec-fetch-site", "cross-site")]),
        (415, [("content-type", "text/plain"), ("accept", "*/*")]),
    ];
    program.write("logged", "text");
    for (status, headers) in others {
        assert_eq!(
            program.send("change", &headers, Some(&delete("logged"))).0,
            status,
            "{headers:?}"
        );
    }
    assert_eq!((program.read("logged"), logged("key=\"logged\"").len()), ("text".into(), 0));

    for own in [("origin", &*program.origin), ("sec-fetch-site", "same-origin"), ("accept", "*/*")]
    {
        program.write("logged", "text");
        assert_eq!(program.send("change", &[JSON, own], Some(&delete("logged"))).0, 200);
        assert_eq!(program.read("logged"), "");
    }
    let lines = logged("key=\"logged\"");
    let count =
        |event| lines.iter().filter(|line| line.contains(event) && line.contains("delete")).count();
    assert_eq!((count("change asked for"), count("admin change")), (3, 3));
}

#[test]
fn a_body_that_is_no_change_is_refused() {
    let program = Program::with_everything_on();
    let without_state = r#"{"type": "note", "key": "a", "action": "replace_state"}"#;
    for (body, status) in [("{", 400), (without_state, 400), (&" ".repeat((20 << 20) + 1), 413)] {
        assert_eq!(program.send("change", &[JSON], Some(body)).0, status);
    }
}
