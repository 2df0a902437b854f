// Package browser tests the console in Chromium, under the build tag browser.
package browser
