//! A real standby takes over from a primary that has crashed.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Command, Stdio},
};

use crate::rig::{Rig, until};

#[test]
#[ignore = "needs PostgreSQL: run scripts/test"]
fn silos_go_on_after_a_failover_and_a_new_one_joins_them() {
    let mut script = Command::new("bash");
    script.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/deploying/standby.sh"));
    let mut script = script.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(script.stdout.take().unwrap()).lines().map(Result::unwrap);
    let rig = Rig::on(&lines.next().expect("the URL of both servers"));
    let silos = rig.three_silos(&rig.live);
    silos[0].visit_all(1);

    writeln!(script.stdin.as_ref().unwrap()).unwrap();
    assert_eq!(lines.next().as_deref(), Some("promoted"));
    let newcomer = rig.silo("visits", &rig.live);
    for silo in &silos {
        until("a silo to write again", || silo.try_visit(100).is_ok());
        silo.await_readiness("ready");
    }
    newcomer.visit_all(2);
    silos[1].visit_all(3);
    drop(script.stdin.take());
    assert!(script.wait().unwrap().success());
}
