// A person at a browser: opens the address in Chromium, signs in, consents, and notes the last page's text.
import { execSync } from 'node:child_process';
import { appendFileSync } from 'node:fs';
import { chromium } from 'playwright-core';

const browser = await chromium.launch({
  executablePath: execSync('command -v chromium').toString().trim(),
  args: ['--disable-background-networking', '--disable-component-update', '--disable-quic'],
});
const page = await browser.newPage();
// The provider's pages want a font from the web.
await page.route((url) => url.hostname !== '127.0.0.1', (route) => route.abort());
await page.goto(process.argv[2]);
await page.fill('[name=login]', 'ada');
await page.fill('[name=password]', 'any');
await page.click('button[type=submit]');
await page.click('button:has-text("Continue")');
await page.waitForURL(/\/callback/);
const text = await page.innerText('body');
await browser.close();
appendFileSync('page.txt', text);
