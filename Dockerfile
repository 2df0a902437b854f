# See docs/containers.md.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG TARGETOS TARGETARCH
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags=-s -o /out/apogee ./cmd/apogee \
    && mkdir /out/empty

FROM scratch
COPY --from=build /out/apogee /usr/bin/apogee
# A new volume takes its owner from the directory that it covers.
COPY --from=build --chown=65532:65532 /out/empty /var/lib/apogee
COPY --from=build --chown=65532:65532 /out/empty /tmp
USER 65532:65532
# The data lies one level down, so that it is private whatever the mode of the volume.
ENV PATH=/usr/bin APOGEE_DATA_DIR=/var/lib/apogee/data APOGEE_LISTEN=0.0.0.0
VOLUME /var/lib/apogee
EXPOSE 9876 10909 10911 10912 8081 9092 8080
HEALTHCHECK --interval=5s --timeout=5s --start-period=1m CMD ["apogee", "health"]
ENTRYPOINT ["apogee"]
CMD ["serve"]
