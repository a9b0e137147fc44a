FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    cargo build --release --locked -p toolbooth-cli && cp target/release/toolbooth /toolbooth
RUN mkdir -m 700 /data

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /toolbooth /usr/local/bin/toolbooth
COPY --from=build --chown=nonroot:nonroot /data /var/lib/toolbooth
# The store's key and signed head, and the database too unless TOOLBOOTH_STORE is a postgres:// URL.
VOLUME /var/lib/toolbooth
# A container's output goes to logs that many can read, so it gets no link that signs in as admin.
ENV TOOLBOOTH_NO_SIGN_IN_LINK=true \
    TOOLBOOTH_POLICY=/etc/toolbooth/toolbooth.yaml \
    TOOLBOOTH_STORE=/var/lib/toolbooth \
    TOOLBOOTH_KEYS=/var/lib/toolbooth \
    TOOLBOOTH_LISTEN=0.0.0.0:8484
EXPOSE 8484
ENTRYPOINT ["toolbooth"]
CMD ["serve"]
