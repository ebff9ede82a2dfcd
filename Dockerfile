ARG GO_IMAGE=docker.io/library/golang:1.26
# Go cross-compiles, so an image for another platform needs no emulator.
ARG GO_PLATFORM=${BUILDPLATFORM}
FROM --platform=${GO_PLATFORM} ${GO_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
ARG TARGETARCH
RUN CGO_ENABLED=0 GOARCH=${TARGETARCH} go build -o /forcesync \
    -ldflags "-s -w -X github.com/forcesync/forcesync/internal/version.version=${VERSION}" ./cmd/forcesync

# The operator talks only to the API server, whose CA comes with its token, and embeds the time zones.
FROM scratch
COPY --from=build /forcesync /src/LICENSE /
USER 65532:65532
ENTRYPOINT ["/forcesync"]
