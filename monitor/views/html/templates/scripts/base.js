"use strict";

const main = document.querySelector("main");
