//! The addresses under which other nodes may reach this one.

use std::net::Ipv4Addr;

/// The IPv4 addresses of the interfaces that are up, apart from loopback.
pub fn own_addresses() -> Vec<Ipv4Addr> {
    let (mut first, mut addresses) = (std::ptr::null_mut(), Vec::new());
    // SAFETY: the list is read as getifaddrs(3) describes it, and freed after its last use.
    unsafe {
        if libc::getifaddrs(&mut first) != 0 {
            return addresses;
        }
        for interface in std::iter::successors(first.as_ref(), |interface| interface.ifa_next.as_ref()) {
            let is_up = interface.ifa_flags & libc::IFF_UP as u32 != 0;
            if is_up
                && interface
                    .ifa_addr
                    .as_ref()
                    .is_some_and(|address| i32::from(address.sa_family) == libc::AF_INET)
            {
                let address = interface.ifa_addr.cast::<libc::sockaddr_in>().read_unaligned();
                addresses.push(Ipv4Addr::from(u32::from_be(address.sin_addr.s_addr)));
            }
        }
        libc::freeifaddrs(first);
    }
    addresses.retain(|address| !address.is_loopback());
    addresses
}
