package ariba

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"

	"github.com/klauspost/compress/flate"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/openapi"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/bufpool"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsoncut"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

// read pages through a job's files. A position is the index of one.
func (r *reports) read(ctx context.Context, call *mcp.Call) (*mcp.Result, error) {
	return r.results.Read(call, func(at string) (*openapi.Page, error) {
		j, err := r.job(ctx, call, call.Args.Get("jobId").Str)
		if err != nil {
			return nil, err
		}
		if !j.completed() {
			notReady := mcp.Errorf(apiError, "The job's status is %s. %s", j.status, j.nextStep())
			notReady.Retryable = !j.failed()
			return nil, notReady
		}
		page := &openapi.Page{Listed: true, Total: -1, Status: http.StatusOK}
		if j.pageToken != "" {
			page.Warnings = []string{j.continuation()}
		}
		if len(j.files) == 0 && at == "" {
			page.Text = []byte("[]")
			return page, nil
		}
		index, err := strconv.Atoi(cmp.Or(at, "0"))
		if err != nil || index >= len(j.files) || !segment.MatchString(j.files[index]) {
			return nil, mcp.Errorf(apiError, "Ariba no longer lists this job's files as it did, or under names that can be fetched.")
		}
		if index+1 < len(j.files) {
			page.Next = strconv.Itoa(index + 1)
		}
		if page.Answer, err = r.records(ctx, call, "/jobs/"+j.id+"/files/"+j.files[index]); err != nil {
			return nil, err
		}
		var fields []string
		for _, field := range call.Args.Get("fields").Array() {
			fields = append(fields, field.Str)
		}
		page.Trim(nil, fields)
		return page, nil
	})
}

func (r *reports) records(ctx context.Context, call *mcp.Call, path string) (jsoncut.Answer, error) {
	resp, err := r.results.Do(ctx, &destination.Request{
		Call: call, Method: http.MethodGet, Path: path, Template: "/jobs/{jobId}/files/{file}", Header: http.Header{"Accept": {"*/*"}},
	})
	if err != nil {
		return jsoncut.Answer{}, err
	}
	text, err := unzip(resp.Body, r.maxUnzipped, func(size int64) error { return call.Hold(ctx, size) })
	resp.Release()
	if errors.Is(err, bufpool.ErrTooLarge) {
		return jsoncut.Answer{}, mcp.Errorf(mcp.TooLarge, "A file of this job unzips to more than the limit of %d bytes (max_unzipped). "+
			"Submit a job over a shorter period.", r.maxUnzipped)
	}
	if errors.Is(err, mcp.ErrNoRoom) {
		return jsoncut.Answer{}, err
	}
	if err != nil {
		return jsoncut.Answer{}, mcp.Errorf(apiError, "A file of this job cannot be unzipped: %v.", err)
	}
	call.Own(text)
	shape := jsoncut.Shape{List: jsoncut.Root, Hidden: call.Rights.Hidden(reportsTarget)}
	answer, err := shape.Apply(bytes.TrimPrefix(text.B, []byte("\uFEFF")))
	if err != nil || answer.Text[0] != '[' {
		return jsoncut.Answer{}, mcp.Errorf(apiError, "A file of this job does not hold a JSON array of records.")
	}
	return answer, nil
}

// unzip returns the content of an archive's one file. The reader fails on more
// bytes than the archive declares, so a false size gains nothing.
func unzip(archive []byte, limit int64, hold func(size int64) error) (*bufpool.Buffer, error) {
	reader, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return nil, err
	}
	reader.RegisterDecompressor(zip.Deflate, flate.NewReader) // faster than the standard library's
	files := slices.DeleteFunc(reader.File, func(f *zip.File) bool { return f.FileInfo().IsDir() })
	if len(files) != 1 {
		return nil, errors.New("it does not hold exactly one file")
	}
	if files[0].UncompressedSize64 > uint64(limit) {
		return nil, bufpool.ErrTooLarge
	}
	if err := hold(int64(files[0].UncompressedSize64)); err != nil {
		return nil, err
	}
	content, err := files[0].Open()
	if err != nil {
		return nil, err
	}
	text, err := bufpool.Read(content, int64(files[0].UncompressedSize64), limit)
	return text, errors.Join(err, content.Close())
}
