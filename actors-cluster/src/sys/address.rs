//! The addresses that silos advertise.

use std::net::SocketAddr;

use rustls::pki_types::DnsName;

/// Whether peers could dial `address`. The error says what to write instead.
pub(crate) fn check_address(address: &str) -> Result<(), String> {
    host(address).map(drop)
}

/// The name or IP address, without brackets or port.
pub(crate) fn host(address: &str) -> Result<String, String> {
    let refuse = |advice: &str| Err(format!("the address {address:?} {advice}"));
    let (host, port) = if let Ok(socket) = address.parse::<SocketAddr>() {
        if socket.ip().to_canonical().is_unspecified() {
            return refuse("names no machine: write a name or IP address that peers can reach");
        }
        (socket.ip().to_string(), socket.port())
    } else if address.contains("://") {
        return refuse("has a scheme: write only host:port");
    } else if address.matches(':').count() > 1 {
        return refuse("is not host:port: write an IPv6 address as [2001:db8::1]:7000");
    } else {
        let Some((host, port)) = address.split_once(':') else {
            return refuse("has no port: write host:port");
        };
        let Ok(port) = port.parse::<u16>() else {
            return refuse("has no valid port: write host:port, with a port from 1 to 65535");
        };
        if DnsName::try_from(host).is_err() {
            return refuse("has no valid host: write an IP address, or a DNS name in ASCII");
        }
        (host.to_owned(), port)
    };
    if port == 0 {
        return refuse("has port 0: write the port that peers can reach");
    }
    Ok(host)
}
