//! The variables of the connection, the request line and the request headers.

use std::io::Write;
use std::net::IpAddr;

use memchr::{memchr, memrchr2};
use weir_seclang::{BodyProcessor, Transformation, Variable};

use super::form::{self, Form};
use super::request_body::RequestBody;
use super::text::{cut, pieces, push_number, starts_with_ignore_case};
use super::unique_id;
use super::variables::Variables;
use crate::c_string::{trim_end, trim_start};
use crate::transform::Transformer;
use crate::{Deviation, Request, Settings};

/// Fills the variables of the head, and tells `body` what the headers say of it.
pub fn read(
    request: &Request<'_>,
    settings: &Settings,
    variables: &mut Variables,
    body: &mut RequestBody,
) {
    variables.set_flag(Variable::UrlencodedError, false);
    read_connection(request, variables);
    read_request_line(request, variables);
    read_target(request.uri, settings, variables, body.scratch());
    read_headers(request, variables, body);
}

fn read_connection(request: &Request<'_>, variables: &mut Variables) {
    variables.set_with(Variable::UniqueId, unique_id::write);
    variables.set_with(Variable::RemoteAddr, |out| push_address(out, request.client.ip()));
    variables.set_with(Variable::RemoteHost, |out| push_address(out, request.client.ip()));
    variables.set_number(Variable::RemotePort, request.client.port());
    variables.set_with(Variable::ServerAddr, |out| push_address(out, request.server.ip()));
    variables.set_number(Variable::ServerPort, request.server.port());
}

fn push_address(out: &mut Vec<u8>, address: IpAddr) {
    match address {
        // The same text as `Display` gives, several times faster.
        IpAddr::V4(address) => {
            for octet in address.octets() {
                push_number(out, octet);
                out.push(b'.');
            }
            out.pop();
        }
        IpAddr::V6(address) => _ = write!(out, "{address}"),
    }
}

fn read_request_line(request: &Request<'_>, variables: &mut Variables) {
    let line = [request.method, b" ", request.uri, b" ", b"HTTP/", request.version];
    let join = |out: &mut Vec<u8>, pieces: &[&[u8]]| {
        pieces.iter().for_each(|piece| out.extend_from_slice(piece));
    };
    variables.set(Variable::RequestMethod, request.method);
    variables.set(Variable::RequestUriRaw, request.uri);
    variables.set_with(Variable::RequestLine, |out| join(out, &line));
    variables.set_with(Variable::RequestProtocol, |out| join(out, &line[4..]));
}

fn read_target(uri: &[u8], settings: &Settings, variables: &mut Variables, decoded: &mut Vec<u8>) {
    let uri = cut(uri, b'#').0;
    let (raw_path, query) = cut(uri, b'?');
    form::decode_path(raw_path, decoded);
    let path_length = decoded.len();
    if variables.wants(Variable::RequestUri) {
        form::decode_path(&uri[raw_path.len()..], decoded);
        variables.set(Variable::RequestUri, without_authority(decoded).unwrap_or(decoded));
    }

    let mut path = &decoded[..path_length];
    if settings.undone.contains(Deviation::EncodedQuestionMark) {
        path = cut(path, b'?').0;
    }
    variables.set(Variable::PathInfo, path);
    variables.set(Variable::RequestFilename, path);
    if let Some(slash) = memrchr2(b'/', b'\\', path) {
        variables.set(Variable::RequestBasename, &path[slash + 1..]);
    }
    decoded.clear();

    variables.set(Variable::QueryString, query);
    Form::new(settings).parse(query, Variable::ArgsGet, variables);
}

/// What follows the host in a target such as `http://host/path`.
fn without_authority(uri: &[u8]) -> Option<&[u8]> {
    if uri.starts_with(b"/") {
        return None;
    }
    let rest = cut(uri, b':').1.strip_prefix(b"//")?;
    Some(&rest[memchr(b'/', rest)?..])
}

/// Where a header is repeated, the last one sets a scalar.
fn read_headers(request: &Request<'_>, variables: &mut Variables, body: &mut RequestBody) {
    let mut authorization = None;
    for &(name, value) in request.headers {
        variables.push(Variable::RequestHeaders, name, value);
        let is = |known: &[u8]| name.eq_ignore_ascii_case(known);
        if is(b"host") {
            variables.set(Variable::ServerName, cut(value, b':').0);
        } else if is(b"cookie") {
            read_cookies(value, variables);
        } else if is(b"authorization") {
            authorization = Some(value);
        } else if is(b"content-encoding") {
            body.add_content_encoding(value);
        } else if is(b"content-type") {
            body.set_content_type(value);
            if starts_with_ignore_case(value, b"multipart/form-data") {
                body.set_processor(BodyProcessor::Multipart, variables);
            } else if starts_with_ignore_case(value, b"application/x-www-form-urlencoded") {
                body.set_processor(BodyProcessor::UrlEncoded, variables);
            }
        }
    }
    if let Some(authorization) = authorization {
        variables.set(Variable::AuthType, cut(authorization, b' ').0);
        read_user(authorization, variables, body.scratch());
    }
}

/// Cookies are neither decoded nor unquoted, and only the last loses its trailing white space.
fn read_cookies(header: &[u8], variables: &mut Variables) {
    if !variables.wants(Variable::RequestCookies) {
        return;
    }
    let header = trim_end(header.strip_suffix(b";").unwrap_or(header));
    for cookie in pieces(header, b';') {
        let (name, value) = cut(trim_start(cookie), b'=');
        if !name.is_empty() {
            variables.push(Variable::RequestCookies, name, value);
        }
    }
}

fn read_user(authorization: &[u8], variables: &mut Variables, credentials: &mut Vec<u8>) {
    if let Some(encoded) = authorization.strip_prefix(b"Basic ")
        && variables.wants(Variable::RemoteUser)
    {
        if Transformer::default().apply(Transformation::Base64Decode, encoded, credentials)
            && let Some(colon) = memchr(b':', credentials)
        {
            variables.set(Variable::RemoteUser, &credentials[..colon]);
        }
        credentials.clear();
    }
}
