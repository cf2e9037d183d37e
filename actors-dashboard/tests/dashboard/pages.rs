//! The page, as an operator uses it.

use actors_dashboard::Dashboard;

use crate::{browser::*, rig::*};

#[test]
#[ignore = "needs Chromium: run scripts/test"]
fn with_plain_actors_it_marks_the_cause_of_a_wait_and_says_when_the_process_is_gone() {
    let (mut program, browser) = (Program::start(|_| Dashboard::new()), Browser::start());
    let (cause, victim) = (program.worker("cause"), program.worker("victim"));
    victim.wait_for(cause).try_tell().unwrap();

    browser.open(&format!("{}{PATH}/", program.origin));
    browser.sees("#stuck tr", "stuck in hang");
    browser.sees("[data-chart=queued] .u-legend", "queued");
    assert_eq!(
        browser.evaluate("[...document.querySelectorAll('nav a')].map(it => it.text).join()"),
        "Overview,Actors,Incidents"
    );
    browser.tab_to("Actors");
    browser.press(ENTER);
    browser.sees(".waits .cause", "Worker \"cause\"");
    browser.sees(".waits g:not(.cause)", "Worker \"victim\"");
    browser.sees(".tree .stuck", "stuck in hang");
    browser.assert_no_errors();

    drop(program.server.take());
    browser.sees("#silence", "not answering");
    browser.sees(".waits .cause", "Worker \"cause\"");
    browser.screenshot("silence");
}

#[test]
#[ignore = "needs Chromium: run scripts/test"]
fn every_page_fits_a_phone_and_keeps_markup_as_text() {
    let (program, browser) = (Program::with_everything_on(), Browser::start());
    program.write(MARKUP, MARKUP);
    let (stuck, failing) = (program.worker(MARKUP), program.worker(MARKUP));
    stuck.hang().try_tell().unwrap();
    failing.blow_up(MARKUP.into()).try_tell().unwrap();

    let grain = format!(
        "grain?{}",
        serde_urlencoded::to_string([("type", "note"), ("key", MARKUP), ("table", "earlier")])
            .unwrap()
    );
    let pages = [
        ("overview", "[data-chart]", ""),
        ("actors", ".tree", MARKUP),
        ("grains?type=note", "td a", MARKUP),
        (&grain, "td code", MARKUP),
        ("silos", "td", "ready"),
        ("incidents", "td", MARKUP),
    ];
    for (width, scheme, background) in
        [(1280, "light", "rgb(245, 246, 248)"), (375, "dark", "rgb(18, 21, 27)")]
    {
        browser.emulate(width, scheme);
        for (page, selector, text) in pages {
            browser.open(&format!("{}{PATH}#{page}", program.origin));
            browser.sees(selector, text);
            assert_eq!(browser.evaluate("document.images.length"), 0, "{page}");
            assert_eq!(
                browser.evaluate("document.documentElement.scrollWidth <= innerWidth"),
                true,
                "{page}"
            );
            browser.screenshot(&format!("{}-{scheme}", page.split('?').next().unwrap()));
        }
        assert_eq!(browser.evaluate("getComputedStyle(document.body).backgroundColor"), background);
    }
    let elsewhere = "performance.getEntriesByType('resource').filter(it => !it.name.startsWith(location.origin)).length";
    assert_eq!(browser.evaluate(elsewhere), 0);
    browser.assert_no_errors();
}

#[test]
#[ignore = "needs Chromium: run scripts/test"]
fn by_keyboard_a_grain_is_found_and_changed_only_after_confirmation() {
    let (program, browser) = (Program::with_everything_on(), Browser::start());
    program.write("Shopping/List", "milk");
    browser.open(&format!("{}{PATH}#grains", program.origin));
    browser.sees("select", "note");
    browser.tab_to("Key, or a part of it");
    browser.press(&format!("g/l{ENTER}"));
    browser.sees("td a", "Shopping/List");
    browser.tab_to("Shopping/List");
    browser.press(ENTER);
    browser.sees("#state", "\"milk\"");

    browser.tab_to("Delete");
    browser.press(ENTER);
    browser.sees("dialog", "cannot be undone");
    browser.press(ESCAPE);
    // The focus outlasts an update of the page.
    program.write("Shopping/List", "tea");
    browser.sees("#state", "\"tea\"");
    assert_eq!(browser.evaluate("document.activeElement.textContent"), "Delete");

    let replace = |json: &str| {
        browser.evaluate(&format!("document.querySelector('textarea').value = '{json}'"));
        browser.tab_to("Replace state");
        browser.press(ENTER);
    };
    browser.tab_to("Replace state");
    browser.press(ENTER);
    replace("17");
    browser.sees("#refusal", "expected a string");
    browser.screenshot("dialog");
    assert_eq!(program.read("Shopping/List"), "tea");
    replace("\"coffee\"");
    browser.sees("#state", "\"coffee\"");
    assert_eq!(program.read("Shopping/List"), "coffee");
}
